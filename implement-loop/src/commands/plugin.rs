//! `plugin`: writes the plugin for Claude Code, Codex and Copilot, and has their own commands install it.

use std::path::Path;
use std::time::Duration;

use donewhen_deliverable::{BROWSER_HELPER, brief_form};
use donewhen_shared::process::Job;
use donewhen_shared::{Error, OrLog, Result, files, text};
use serde_json::json;

use super::context::CommandContext;
use crate::cli::PluginArgs;
use crate::store::read_json;
use crate::view;

const NAME: &str = "donewhen";
const FULL_NAME: &str = "donewhen@donewhen";
const MARKETPLACE: &str = ".claude-plugin/marketplace.json";
const TIMEOUT: Duration = Duration::from_secs(120);
const FILES: [(&str, &str); 7] = [
    ("hooks/hooks.json", include_str!("../../plugin/hooks.json")),
    ("stop.sh", include_str!("../../plugin/stop.sh")),
    ("skills/deliverable/SKILL.md", include_str!("../../plugin/deliverable.md")),
    ("skills/deliverable/browser.mjs", BROWSER_HELPER.1),
    ("skills/implement-loop/SKILL.md", include_str!("../../plugin/implement-loop.md")),
    ("skills/retro/SKILL.md", include_str!("../../plugin/retro.md")),
    ("skills/until-done/SKILL.md", include_str!("../../plugin/until-done.md")),
];

/// An agent that takes plugins, and its words for adding and removing one.
struct Host {
    program: &'static str,
    add: &'static str,
    remove: &'static str,
    next: &'static str,
}

const HOSTS: [Host; 3] = [
    Host {
        program: "claude",
        add: "install",
        remove: "uninstall",
        next: "Try /donewhen:deliverable in a new session.",
    },
    Host {
        program: "codex",
        add: "add",
        remove: "remove",
        next: "Trust its hook with /hooks, or Codex skips it in silence.",
    },
    Host {
        program: "copilot",
        add: "install",
        remove: "uninstall",
        next: "Ask for the deliverable skill in a new session.",
    },
];

pub fn plugin(context: &CommandContext, args: &PluginArgs) -> Result<u8> {
    if let Some(folder) = &args.folder {
        write(&context.folder.join(folder))?;
        let plugin = text::shell_word(&folder.join("plugin").to_string_lossy());
        view::print(&text::printable(&format!(
            "Wrote the plugin. To try it: claude --plugin-dir {plugin}"
        )));
        return Ok(0);
    }
    let hosts = Vec::from_iter(HOSTS.iter().filter(|it| context.env.which(it.program).is_some()));
    if hosts.is_empty() {
        return Err(Error::usage("none of claude, codex and copilot is on PATH").hint(
            "install one, or write the plugin to a folder with `implement-loop plugin DIR`",
        ));
    }
    let (folder, mut code) = (context.env.state_folder()?.join("marketplace"), 0);
    write(&folder)?;
    for host in hosts {
        // An agent keeps its own copy, so an earlier one goes first. There may be none.
        let removed = host.uninstall(context);
        let result = match args.install {
            true => host.install(context, &folder).map(|()| format!("installed. {}", host.next)),
            false => removed.map(|()| "removed.".into()),
        };
        code |= u8::from(result.is_err());
        let words = result.unwrap_or_else(|error| format!("failed; {error}"));
        view::print(&text::printable(&format!("{}: {words}", host.program)));
    }
    if args.uninstall && code == 0 {
        files::remove(&folder)?;
    } else if args.install && context.env.which("implement-loop").is_none() {
        view::tell(
            "! the plugin calls `implement-loop`, which is not on PATH; add its folder there",
        );
    }
    Ok(code)
}

fn write(folder: &Path) -> Result<()> {
    let (about, maker) = (
        "Say what must be true, and let independent checks decide when it is done",
        json!({"name": NAME}),
    );
    let listed = json!({"name": NAME, "source": "./plugin", "description": about});
    let marketplace =
        json!({"name": NAME, "owner": maker, "description": about, "plugins": [listed]});
    let is_ours = read_json::<serde_json::Value>(&folder.join(MARKETPLACE))
        .is_some_and(|it| it["name"] == NAME);
    if let Some(taken) =
        [MARKETPLACE, "plugin"].map(|it| folder.join(it)).iter().find(|it| !is_ours && it.exists())
    {
        return Err(
            Error::usage(format!("{} exists already", taken.display())).hint("name a new folder")
        );
    }
    files::write(&folder.join(MARKETPLACE), format!("{marketplace:#}\n"))?;
    let (version, license) = (env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_LICENSE"));
    let manifest = json!({"name": NAME, "version": version, "description": about, "author": maker, "license": license});
    let made = [
        (".claude-plugin/plugin.json", &*format!("{manifest:#}\n")),
        ("skills/deliverable/form.md", brief_form()),
    ];
    made.iter()
        .chain(&FILES)
        .try_for_each(|(path, text)| files::write(&folder.join("plugin").join(path), text))
}

impl Host {
    fn install(&self, context: &CommandContext, marketplace: &Path) -> Result<()> {
        self.run(context, &["marketplace", "add", &marketplace.to_string_lossy()])?;
        self.run(context, &[self.add, FULL_NAME]).map(drop)
    }

    fn uninstall(&self, context: &CommandContext) -> Result<()> {
        self.run(context, &[self.remove, FULL_NAME])
            .or_log("remove a plugin that may not be there");
        self.run(context, &["marketplace", "remove", NAME]).map(drop).or_else(|error| {
            let is_listed = self.run(context, &["marketplace", "list"])?.contains(NAME);
            if is_listed { Err(error) } else { Ok(()) }
        })
    }

    fn run(&self, context: &CommandContext, args: &[&str]) -> Result<String> {
        // Starting in `/` keeps a project's own settings out of it.
        let job = Job::new(self.program, "/".as_ref(), context.env.clone(), TIMEOUT).unconfined();
        let output =
            context.runner.run(Job { merge_stderr: true, ..job }.args(["plugin"]).args(args))?;
        let said = text::one_line(&output.stdout.text(), 400);
        if output.success() {
            Ok(output.stdout.text())
        } else {
            Err(Error::failed(format!("`{} plugin {}` said: {said}", self.program, args.join(" "))))
        }
    }
}
