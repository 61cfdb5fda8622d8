//! The built-in agent, which calls a model's HTTP API itself.

mod dialect;
mod errors;
mod files;
mod http;
mod model;
mod server;
mod tool_loop;
mod tools;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

pub use model::BuiltinConfig;
use model::{Model, ModelLimits};
pub use server::{ApiServer, PRESETS, Preset};

use super::call::{Agent, Answer, Call};
use crate::record::Failure;
use crate::record::FailureKind::{Credit, Login, Overflow, Rejected};
use crate::role::Role;
use crate::settings::Protocol;

pub struct BuiltinAgent {
    config: BuiltinConfig,
    /// By the model's name in the settings.
    limits: Mutex<BTreeMap<Option<String>, ModelLimits>>,
}

impl BuiltinAgent {
    pub fn new(config: BuiltinConfig) -> Self {
        Self { config, limits: Mutex::default() }
    }

    fn reply(&self, model: &mut Model) -> Result<String, Failure> {
        let wants_tools = self.config.settings.protocol == Protocol::Tools;
        if wants_tools && model.call.task.role.has_tools() && model.limits.tools != Some(false) {
            if let Some(reply) = tool_loop::run(model)? {
                return Ok(reply);
            }
            model.limits.tools = Some(false);
            let origin = self.config.server.origin();
            let notice =
                format!("the model at {origin} calls no tools, so --protocol files is used");
            model.notices.push(notice);
        }
        files::run(model)
    }

    /// Adds a hint, and removes the key if the server quoted it.
    fn explain(&self, failure: Failure, role: Role) -> Failure {
        let variable = &self.config.server.preset.key;
        let hint = failure.hint.clone().or(match failure.cause {
            Login => Some(format!("export a valid {variable}")),
            Credit => Some(format!("add credit to the account of {variable}")),
            Overflow => Some("use a model with a larger context, or a shorter brief".into()),
            Rejected if errors::refuses_images(&failure) => {
                Some(format!("choose a model that takes images with --{role}-model"))
            }
            Rejected => Some("check --model and --base-url".into()),
            _ => None,
        });
        let key = self.config.server.key.iter().filter(|key| key.len() >= 8);
        let message = key.fold(failure.message, |message, key| message.replace(key, "[key]"));
        Failure { message, hint, ..failure }
    }
}

impl Agent for BuiltinAgent {
    fn name(&self) -> &str {
        &self.config.server.preset.name
    }

    fn call(&self, call: &Call, activity: &dyn Fn(&str)) -> Answer {
        let all_limits = || self.limits.lock().unwrap_or_else(PoisonError::into_inner);
        let limits = all_limits().get(&call.model).cloned().unwrap_or_default();
        let mut model = match Model::new(&self.config, call, activity, limits) {
            Ok(model) => model,
            Err(failure) => return self.explain(failure, call.task.role).into(),
        };
        let (reply, failure) = match self.reply(&mut model) {
            Ok(reply) => (reply, None),
            Err(failure) => (String::new(), Some(self.explain(failure, call.task.role))),
        };
        let usage = model.usage();
        model.denied.dedup();
        all_limits().insert(call.model.clone(), model.limits);
        Answer {
            reply,
            failure,
            usage,
            denied: model.denied,
            tools: model.tools,
            notices: model.notices,
        }
    }
}
