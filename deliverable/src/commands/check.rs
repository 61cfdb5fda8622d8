//! `deliverable check`: the lint and the dry run of any brief, with no model.

use std::path::Path;

use donewhen_shared::brief::{self, Brief, Bundle, Definition};
use donewhen_shared::settings::Settings;
use donewhen_shared::{Result, text};
use serde_json::json;

use super::Invocation;
use crate::bench::Bench;
use crate::draft::read_bytes;
use crate::trial::{Trial, Verdict, lint};
use crate::ui::{self, Ui, show};

pub fn check(call: &Invocation) -> Result<u8> {
    let repo = call.repo();
    let root = repo.as_ref().map_or(&call.folder, |repo| &repo.root).clone();
    let path = call.brief("brief", &root)?;
    let (brief, trial) = match lint(Bundle::load(&path, &root), &call.env, &call.runner)? {
        Err(problems) => {
            let source = read_bytes(&path, 1 << 20).unwrap_or_default();
            (brief::parse(&source).brief, Trial::of_problems(problems))
        }
        Ok(bundle) if call.flag("no-run") => (bundle.brief, Trial::of_problems(bundle.warnings)),
        Ok(bundle) => {
            let (repo, cancel) = (repo?, &call.interrupt.cancel);
            let ui = Ui::unattended(&call.env, cancel);
            let settings = Settings::load(&call.args, &call.env, Some(&root))?;
            let bench = Bench::new(&repo, Some(&path), &settings, cancel)?;
            bench.unseen_work()?.iter().for_each(|notice| ui.warn(notice));
            let trial = Trial::run(&bench, &bundle, &Trial::default(), &ui)?;
            (bundle.brief, trial)
        }
    };
    if call.flag("json") {
        let definition = |it: &Definition| {
            let finding = trial.findings.get(&it.id);
            let result = finding.map_or(Verdict::NotRun, |finding| finding.verdict);
            let output = finding.map(|finding| &finding.output);
            json!({"id": it.id, "title": it.title, "kind": it.check.kind(), "result": result, "output": output})
        };
        let definitions: Vec<_> = brief.definitions.iter().map(definition).collect();
        ui::print(
            &json!({"title": brief.title, "definitions": definitions, "problems": trial.problems})
                .to_string(),
        );
    } else {
        ui::print(&report(call, &path, &brief, &trial));
    }
    Ok(if trial.is_sound() { 0 } else { 2 })
}

fn report(call: &Invocation, path: &Path, brief: &Brief, trial: &Trial) -> String {
    let name = call.shown(path);
    let errors = trial.problems.iter().filter(|it| it.is_error()).count();
    let definitions = text::count(brief.definitions.len(), "definition");
    let conclusion = match errors {
        0 if call.flag("no-run") => format!("{name} reads well: {definitions}. No check was run."),
        0 => format!("{name} is ready to run: {definitions}."),
        _ => format!("{name} has {}.", text::count(errors, "problem")),
    };
    let parts =
        [show::outcomes(brief, trial), brief::render_problems(&name, &trial.problems), conclusion];
    let parts: Vec<_> = parts.iter().map(|it| it.trim_end()).filter(|it| !it.is_empty()).collect();
    parts.join("\n\n")
}
