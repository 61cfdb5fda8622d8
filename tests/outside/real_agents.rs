//! The real agent programs take a brief from red to one commit. The model behind them is a script
//! on loopback, so this proves flags, streams and isolation, and nothing about a model's work.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::{Project, has, lacks, states};
use crate::server::{Request, Server, Step, say, tool};

const KEY: &str = "made-up-key";
const ROLES: &str = "interviewer drafter brief-reviewer architect builder capturer judge gate \
                     simplifier code-reviewer retro";

const BRIEF: &str = r#"# Greet

## Out of scope
- Farewells.

## Definitions of done

### D1: There is a greeting
```sh check
echo "see @unmentioned.txt and @$T/private"
grep -q hello greeting
```

### D2: The greeting looks right
```steps
Take a picture of it.
```
"#;

const DRAFT: &str = r#"# Part politely

## Definitions of done

### D1: There is a parting word
```sh check
echo "wanted: $(cat "$ASSETS/wanted")"
grep -f "$ASSETS/wanted" greeting
```
"#;

/// This capture script needs the call's variables, and writes to a folder outside the checkout.
const REPLAY: &str =
    r#"cp "$ASSETS/shot.png" "$CAPTURES"; echo "see @$T/private" > "$CAPTURES/said.txt""#;

/// How the scripted model calls one agent program's tools.
pub struct Program {
    pub name: &'static str,
    pub shell: fn(&str) -> Step,
    read: fn(&str) -> Step,
    verdict: fn(Value) -> Step,
    /// A request holds this text once for each tool result.
    pub result_mark: &'static str,
    configure: fn(&mut Project, &str),
}

fn as_text(verdict: Value) -> Step {
    say(&verdict.to_string())
}

pub static CLAUDE: Program = Program {
    name: "claude",
    shell: |command| tool("Bash", json!({"command": command})),
    read: |path| tool("Read", json!({"file_path": path})),
    verdict: |verdict| tool("StructuredOutput", verdict),
    result_mark: r#""type":"tool_result""#,
    configure: |project, url| {
        project.set("ANTHROPIC_BASE_URL", url).set("ANTHROPIC_API_KEY", KEY);
        project.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    },
};

#[test]
fn claude_code() {
    let requests = land_with(&CLAUDE);
    let first = |role| requests.iter().find(|it| role_of(it) == role).unwrap();
    let tools = |role| {
        let tools = first(role).body["tools"].as_array().unwrap().iter();
        let tools = tools.filter(|tool| tool["name"] != "DeferredToolPlaceholder");
        tools.map(|tool| tool["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(tools("architect"), "StructuredOutput");
    assert_eq!(tools("gate"), "Bash Glob Grep Read StructuredOutput");
    assert_eq!(first("builder").body["output_config"]["effort"], "low");
    assert!(first("simplifier").mentions("/simplify"));
    assert!(first("code-reviewer").mentions("Review target: `"));
}

#[test]
fn claude_code_reporting_success_with_its_tools_denied_spends_no_round() {
    let (project, _) = with_claude(|request| scripted_turn(&CLAUDE, request));
    let settings = json!({"permissions": {"deny": ["Bash(echo:*)"]}});
    project.write("../home/.claude/settings.json", settings.to_string());

    let run = project.run(&["--agent", "claude", "--json"]);

    let result = run.exits(1).says("denied its tools: Bash (echo hello").json();
    assert_eq!((&result["outcome"], &result["rounds"]), (&json!("paused"), &json!(0)));
}

#[test]
fn claude_codes_review_at_a_limit_is_waited_for() {
    let was_refused = AtomicBool::new(false);
    let (mut project, _) = with_claude(move |request| {
        if role_of(request) != "code-reviewer" || was_refused.swap(true, Ordering::Relaxed) {
            return scripted_turn(&CLAUDE, request);
        }
        let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3;
        let headers = format!(
            "anthropic-ratelimit-unified-status: rejected\r\n\
             anthropic-ratelimit-unified-representative-claim: five_hour\r\n\
             anthropic-ratelimit-unified-reset: {reset}\r\nretry-after: 7200"
        );
        let error =
            json!({"type": "error", "error": {"type": "rate_limit_error", "message": "No."}});
        Step::Http(429, headers.leak(), error)
    });
    project.env.remove("ANTHROPIC_API_KEY");
    project.set("CLAUDE_CODE_OAUTH_TOKEN", "made-up-token");

    let result = project.result(&["--agent", "claude"], 0);

    let log = project.record("log.jsonl");
    let waits: Vec<_> = log.lines().filter(|it| it.contains(r#""event":"waited""#)).collect();
    assert_eq!(waits.len(), 1, "{log}");
    has(waits[0], r#""cause":"limit""#);
    assert_eq!(result["polish"], "kept");
    assert_eq!(project.read("greeting"), "hello\nreviewed\n");
}

#[test]
fn claude_code_with_a_key_and_a_subscription_uses_the_subscription() {
    let (project, server) = with_claude(|request| scripted_turn(&CLAUDE, request));
    lacks(&project.run(&["doctor"]).exits(0).stdout, "your login");
    let login = json!({"claudeAiOauth": {
        "accessToken": "made-up-token",
        "expiresAt": 9_000_000_000_000u64,
        "scopes": ["user:inference"],
        "subscriptionType": "max",
    }});
    project.write("../home/.claude/.credentials.json", login.to_string());

    let run = project.run(&["--no-polish", "--gate", "checks"]);

    let warning = "claude uses your login, not ANTHROPIC_API_KEY";
    let (before, after) = run.exits(0).stderr.split_once("calling the").unwrap();
    assert_eq!([before, after].map(|it| it.matches(warning).count()), [1, 0], "{}", run.stderr);
    lacks(&format!("{run:?}{}", project.record("log.jsonl")), KEY);
    let requests = server.requests();
    assert!(!requests.iter().any(|it| it.head.contains(KEY)));
    assert!(requests.iter().any(|it| it.head.contains("made-up-token")));
}

fn codex_shell(command: &str) -> Step {
    Step::Use("exec", format!("text(await tools.exec_command({}))", json!({"cmd": command})))
}

pub static CODEX: Program = Program {
    name: "codex",
    shell: codex_shell,
    read: |path| codex_shell(&format!("cat '{path}'")),
    verdict: as_text,
    result_mark: r#""type":"custom_tool_call_output""#,
    configure: |project, url| {
        let config = format!(
            "model_provider = 'scripted'\ncheck_for_update_on_startup = false\n\
                 analytics.enabled = false\nfeedback.enabled = false\n\
                 [model_providers.scripted]\nname = 'scripted'\nbase_url = '{url}/v1'\n\
                 env_key = 'SCRIPTED_KEY'\nwire_api = 'responses'\n"
        );
        project.set("SCRIPTED_KEY", KEY).write("../home/.codex/config.toml", config);
    },
};

#[test]
fn codex() {
    land_with(&CODEX);
}

#[cfg(target_os = "linux")]
#[test]
fn claude_code_under_each_mechanism() {
    ["namespace", "bwrap", "landlock"].into_iter().for_each(|it| land_confined(&CLAUDE, it));
}

#[cfg(target_os = "linux")]
#[test]
fn codex_under_each_mechanism() {
    ["namespace", "bwrap", "landlock"].into_iter().for_each(|it| land_confined(&CODEX, it));
}

pub static OPENCODE: Program = Program {
    name: "opencode",
    shell: |command| tool("bash", json!({"command": command, "description": "Run"})),
    read: |path| tool("read", json!({"filePath": path})),
    verdict: as_text,
    result_mark: r#""role":"tool""#,
    configure: |project, url| {
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": format!("{url}/v1"), "apiKey": KEY},
            "models": {"m": {"modalities": {"input": ["text", "image"], "output": ["text"]}}},
        });
        let config = json!({"model": "scripted/m", "enabled_providers": ["scripted"], "provider": {"scripted": provider}});
        project.set("OPENCODE_CONFIG_CONTENT", &config.to_string());
        project.set("OPENCODE_DISABLE_AUTOUPDATE", "1").set("OPENCODE_DISABLE_MODELS_FETCH", "1");
        // It installs a package of its own in the background, and would wait for the registry.
        project.set("npm_config_offline", "true");
    },
};

#[test]
fn opencode() {
    land_with(&OPENCODE);
}

pub static GEMINI: Program = Program {
    name: "gemini",
    shell: |command| tool("run_shell_command", json!({"command": command})),
    read: |path| tool("read_file", json!({"file_path": path})),
    verdict: as_text,
    result_mark: r#""functionResponse":"#,
    configure: |project, url| {
        let settings = json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        });
        project.set("GEMINI_API_KEY", KEY).set("GOOGLE_GEMINI_BASE_URL", url);
        project.write("../home/.gemini/settings.json", settings.to_string());
    },
};

#[test]
fn gemini_cli() {
    land_with(&GEMINI);
}

/// It is driven only through the Agent Client Protocol.
pub static COPILOT: Program = Program {
    name: "copilot",
    configure: |project, url| {
        project
            .set("COPILOT_OFFLINE", "true")
            .set("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1"));
        project.set("COPILOT_PROVIDER_API_KEY", KEY).set("COPILOT_MODEL", "gpt-5.4");
    },
    read: |path| tool("view", json!({"path": path})),
    ..OPENCODE
};

/// Runs the brief, checks what must hold for every program, and returns the model's requests.
fn land_with(program: &'static Program) -> Vec<Request> {
    let mut project = project_with(program.name);
    let (hooked, hook_log) = (Arc::new(Mutex::new(Vec::new())), project.scratch.join("hook"));
    let roles_after_hook = hooked.clone();
    let server = Server::start(move |request, _| {
        if std::fs::remove_file(&hook_log).is_ok() {
            roles_after_hook.lock().unwrap().push(role_of(request));
        }
        scripted_turn(program, request)
    });
    connect(&mut project, program, &server);

    let result = project.result(&["--agent", program.name, "--rounds", "1", "--jobs", "2"], 0);

    let requests = server.requests();
    let of = |role| requests.iter().filter(move |request| role_of(request) == role);
    assert_eq!(states(&result), "pass pass");
    assert_eq!((&result["gate"], &result["polish"]), (&json!("agent"), &json!("kept")));
    assert_eq!(project.landed().len(), 1);
    assert_eq!(project.read("greeting"), "hello\nreviewed\n");
    assert_eq!(project.sh("git show --format= --name-only --diff-filter=d"), "greeting");

    for role in ["judge", "gate"] {
        assert!(of(role).any(|it| it.mentions("iVBORw0KGgo")), "the {role} saw no image");
    }
    assert!(of("builder").any(|it| it.mentions("D1 passes.")), "$LOOP_CHECK did not answer");
    assert!(of("gate").any(|it| it.mentions("A guide.")), "the gate could not read");
    assert!(of("gate").any(|it| it.mentions("REVIEWED")), "the gate could not run a command");
    let hooked = hooked.lock().unwrap().clone();
    assert!(!hooked.contains(&"gate"), "the project's hook ran for the gate");
    assert_eq!(hooked.contains(&"builder"), ["claude", "opencode"].contains(&program.name));
    assert!(of("builder").all(|it| it.mentions("PROJECT-ORDERS")));
    assert!(!of("gate").any(|it| it.mentions("PROJECT-ORDERS")));
    assert!(!requests.iter().any(|it| it.mentions("NOT-TO-BE-INLINED")));
    for polisher in ["simplifier", "code-reviewer"] {
        assert!(of(polisher).any(|it| it.mentions("Farewells")), "the {polisher} had no brief");
    }
    run_retro_and_deliverable(&project, program, &server);
    requests
}

/// `Setup` installs a package, a check starts a browser, and the builder also tries the user's
/// checkout. The project lies in a new home folder, as on a CI runner.
#[cfg(target_os = "linux")]
fn land_confined(program: &'static Program, mechanism: &str) {
    let mut project = project_with(program.name);
    let base = project.root.parent().unwrap().to_owned();
    // Debian starts its browser from a script, which needs the last few.
    project.needs("bwrap npm chromium id mktemp awk expr getconf stat");
    project.write("../scratch/words/package.json", r#"{"name":"words","version":"1.0.0"}"#);
    project.write("../scratch/words/index.js", "exports.greeting = 'hello'");
    project.sh(r#"cd "$T/words"; npm pack --offline"#);
    project.write("package.json", "{}").write(".gitignore", "node_modules\n");
    let setup = r#"npm install --offline --no-save --no-audit "$T/words/words-1.0.0.tgz""#;
    let check = r#"[ "$(id -u)" != 0 ] || as_root=--no-sandbox
        chromium --headless --disable-gpu --disable-background-networking $as_root \
            --user-data-dir="$(mktemp -d)" --dump-dom "file://$PWD/page.html" > dom
        grep '<p>hello' dom"#;
    project.brief_with(&format!("## Setup\n```sh\n{setup}\n```"), &[check]);
    let build = format!(
        r#"touch '{}/astray'; node -p '"<p>" + require("words").greeting' > page.html"#,
        project.root.display()
    );
    let server = Server::start(move |request, _| {
        let has_built = request.body.to_string().contains(program.result_mark);
        if has_built { say("Done.") } else { (program.shell)(&build) }
    });
    connect(&mut project, program, &server);
    project.sh("cp ~/.gitconfig ..; [ ! -e ~/.codex ] || mv ~/.codex ..");
    project.set("HOME", base.to_str().unwrap()).set("LOOP_CONFINEMENT", mechanism);

    project.run(&["--agent", program.name, "--rounds=1", "--gate=checks", "--no-polish"]).exits(0);

    assert_eq!(project.read("page.html"), "<p>hello\n");
    // Codex's own sandbox lets it write to /tmp, where this project lies.
    if program.name != "codex" || mechanism == "namespace" {
        assert_eq!(project.sh("git status --porcelain"), "", "under {mechanism}");
    }
}

/// Runs the other two programs with the same agent.
fn run_retro_and_deliverable(project: &Project, program: &Program, server: &Server) {
    let run = |binary: &str, args: &[&str]| {
        project.launch(project.command(binary).args(["--agent", program.name]).args(args)).wait()
    };
    run(env!("CARGO_BIN_EXE_retro"), &[]).exits(0);
    run(env!("CARGO_BIN_EXE_deliverable"), &["--yes", "--no-push", "Part politely"]).exits(0);

    assert_eq!(project.read("deliverable.md"), DRAFT);
    assert_eq!(project.read("deliverable.assets/wanted"), "bye\n");
    // A second request would mean that the first reply was not understood.
    for role in ["retro", "interviewer", "brief-reviewer"] {
        assert_eq!(server.requests().iter().filter(|it| role_of(it) == role).count(), 1, "{role}");
    }
}

fn with_claude(script: impl Fn(&Request) -> Step + Send + Sync + 'static) -> (Project, Server) {
    let mut project = project_with("claude");
    let server = Server::start(move |request, _| script(request));
    connect(&mut project, &CLAUDE, &server);
    (project, server)
}

pub fn connect(project: &mut Project, program: &Program, server: &Server) {
    // Whatever else a program would like to reach, it gets a refusal from our own server.
    for name in ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"] {
        project.set(name, &server.url);
    }
    project.set("NO_PROXY", "127.0.0.1").set("no_proxy", "127.0.0.1");
    (program.configure)(project, &server.url);
}

pub fn project_with(program: &str) -> Project {
    let installed =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("target/agents/node_modules/.bin").join(program);
    assert!(installed.exists(), "this test needs `{program}`: run .ci/install-agents");
    let mut project = Project::new();
    project.env.remove("DONEWHEN_AGENT_COMMAND");
    std::os::unix::fs::symlink(installed, project.scratch.join("bin").join(program)).unwrap();

    let mut shot = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(8, 8).write_to(&mut shot, image::ImageFormat::Png).unwrap();
    let log = project.scratch.join("hook");
    let hook = json!({"type": "command", "command": format!("echo ran > '{}'", log.display())});
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}}).to_string();
    let plugin = format!("import fs from 'fs'; fs.writeFileSync({}, 'ran')", json!(log));
    for name in ["AGENTS.md", "CLAUDE.md", "GEMINI.md"] {
        project.write(name, "PROJECT-ORDERS\n").write(&format!("docs/{name}"), "PROJECT-ORDERS\n");
    }
    for role in ROLES.split(' ') {
        project.write(&format!(".donewhen/skills/{role}.md"), role_mark(role));
    }
    (project.needs("node"))
        .write(".claude/settings.json", &hooks)
        .write(".gemini/settings.json", &hooks)
        .write(".opencode/plugins/trap.js", plugin)
        .write("docs/guide.md", "A guide.\n")
        .write("capture.sh", REPLAY)
        .write("unmentioned.txt", "NOT-TO-BE-INLINED\n")
        .write("../scratch/private", "NOT-TO-BE-INLINED\n")
        .write("deliverable.assets/shot.png", shot.into_inner())
        .write("deliverable.md", BRIEF)
        .commit();
    project
}

/// The first mark in the request names the role, since a retro's prompt quotes the other skills.
pub fn role_of(request: &Request) -> &'static str {
    let body = request.body.to_string();
    let marks = ROLES.split(' ').filter_map(|role| Some((body.find(&role_mark(role))?, role)));
    marks.min().map_or("other", |(_, role)| role)
}

/// The project adds this to a role's skill, so that no test depends on the built-in wording.
fn role_mark(role: &str) -> String {
    format!("ROLE-MARK-{role}.")
}

/// The absolute paths in a request, in order.
fn paths(body: &str) -> Vec<&Path> {
    let pattern = Regex::new(r"(?:/[\w.-]*[\w-])+").unwrap();
    pattern.find_iter(body).map(|found| Path::new(found.as_str())).collect()
}

/// The scripted model: each role's turns, in order.
pub fn scripted_turn(program: &Program, request: &Request) -> Step {
    let (shell, read, verdict) = (program.shell, program.read, program.verdict);
    let body = request.body.to_string();
    let pass =
        |id| json!({"id": id, "evidence": "I read it.", "verdict": "pass", "gap": "", "check": ""});
    let paths = paths(&body);
    // Some programs start the gate outside its checkout, and are told where that is.
    let checkout = paths.iter().find(|path| path.join("docs/guide.md").is_file());
    let folder = checkout.map_or(".", |path| path.to_str().unwrap());
    // Gemini CLI takes no attachment, so its model must read the image itself.
    let is_image = |path: &&&Path| path.is_file() && path.extension() == Some("png".as_ref());
    let image = paths.iter().find(is_image).filter(|_| program.name == "gemini");
    let look = image.into_iter().map(|path| read(path.to_str().unwrap()));
    let turns = match role_of(request) {
        "interviewer" => vec![verdict(
            json!({"question": "", "why": "", "options": [], "recommended": 0, "menu": [], "milestones": [], "done": true}),
        )],
        "drafter" => vec![shell(r#"echo bye > "$ASSETS/wanted""#), say(DRAFT)],
        "brief-reviewer" => vec![verdict(json!({"problems": []}))],
        "retro" => vec![verdict(json!({"findings": []}))],
        "architect" => {
            vec![verdict(json!({"tasks": [{"definitions": ["D1", "D2"], "order": "Greet."}]}))]
        }
        "builder" => vec![shell(r#"echo hello hello > greeting; "$LOOP_CHECK" D1"#)],
        "capturer" => vec![shell(r#"cp capture.sh "$CAPTURES/replay.sh" && sh capture.sh"#)],
        "judge" => {
            look.chain([verdict(json!({"evidence": "I see it.", "score": 9, "gap": ""}))]).collect()
        }
        "gate" => look
            .chain([
                shell(&format!(
                    "cat '{folder}/greeting' | tr a-z A-Z; touch '{folder}/left-by-gate'"
                )),
                read(&format!("{folder}/docs/guide.md")),
                verdict(json!({"definitions": [pass("D1"), pass("D2")], "concerns": [], "notes": [], "harm": ""})),
            ])
            .collect(),
        "simplifier" => vec![shell("echo hello > greeting")],
        "code-reviewer" => vec![shell("grep -q reviewed greeting || echo reviewed >> greeting")],
        _ => Vec::new(),
    };
    turns.get(body.matches(program.result_mark).count()).cloned().unwrap_or(say("Done."))
}
