//! The built-in agent, for whoever has only a key or a local model.

mod conversation;
mod dialect;
mod files;
mod http;
mod model;
mod server;
mod tools;
pub mod workspace;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

pub use server::{PRESETS, Preset, Server};

use self::dialect::Part;
use self::model::{Known, Model};
use super::prices::Prices;
use crate::agent::call::Agent;
use crate::agent::call::Answer;
use crate::agent::call::Call;
use crate::record::Failure;
use crate::record::FailureKind;
use crate::settings::Settings;

pub struct Builtin {
    server: Server,
    prices: Prices,
    uses_tools: bool,
    /// The user's word on the size of the context, in tokens.
    context: Option<u64>,
    retry_delay: Duration,
    /// Where commands may write besides the checkout. `None` is no sandbox.
    writable: Option<Vec<PathBuf>>,
    known: Mutex<BTreeMap<Option<String>, Known>>,
}

impl Builtin {
    pub fn new(
        server: Server,
        settings: &Settings,
        prices: Prices,
        writable: Option<Vec<PathBuf>>,
    ) -> Self {
        Self {
            server,
            prices,
            uses_tools: settings.agents.protocol == crate::settings::Protocol::Tools,
            context: settings.agents.context,
            retry_delay: settings.agents.retry_delay,
            writable,
            known: Mutex::default(),
        }
    }

    fn reply(&self, model: &mut Model) -> Result<String, Failure> {
        if self.uses_tools && model.call.task.role.has_tools() && model.known.tools != Some(false) {
            if let Some(reply) = conversation::run(model)? {
                return Ok(reply);
            }
            model.known.tools = Some(false);
            let origin = self.server.origin();
            model
                .notices
                .push(format!("the model at {origin} calls no tools, so --protocol files is used"));
        }
        files::run(model)
    }

    /// Adds what to do about it, and takes out the key if the server quoted it.
    fn explain(&self, failure: Failure) -> Failure {
        let hint = failure.hint.or(match failure.cause {
            FailureKind::Login => Some(format!("export a valid {}", self.server.preset.key)),
            FailureKind::Credit => {
                Some(format!("add credit to the account of {}", self.server.preset.key))
            }
            FailureKind::Overflow => {
                Some("use a model with a larger context, or a shorter brief".into())
            }
            FailureKind::Rejected => Some("check --model and --base-url".into()),
            _ => None,
        });
        let key = self.server.key.iter().filter(|key| key.len() >= 8);
        let message = key.fold(failure.message, |message, key| message.replace(key, "[key]"));
        Failure { message, hint, ..failure }
    }
}

impl Agent for Builtin {
    fn name(&self) -> &str {
        &self.server.preset.name
    }

    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer {
        let memory = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let known = memory().get(&call.model).cloned().unwrap_or_default();
        let mut model = match Model::new(self, call, activity, known) {
            Ok(model) => model,
            Err(failure) => return self.explain(failure).into(),
        };
        let (reply, failure) = match self.reply(&mut model) {
            Ok(reply) => (reply, None),
            Err(failure) => (String::new(), Some(self.explain(failure))),
        };
        let usage = model.usage();
        model.denied.dedup();
        memory().insert(call.model.clone(), model.known);
        Answer { reply, failure, usage, denied: model.denied, notices: model.notices }
    }
}

/// The words, then each attached image under its name.
fn with_pictures(words: String, call: &Call) -> Vec<Part> {
    let labelled = |(name, picture)| [Part::Text(format!("{name}:")), Part::Picture(picture)];
    [Part::Text(words)].into_iter().chain(call.pictures().flat_map(labelled)).collect()
}
