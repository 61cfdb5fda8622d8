//! Tests of reading settings from their four sources.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::ErrorKind;

/// What each source of settings holds. An empty file is not written.
#[derive(Default)]
struct Given<'a> {
    user: &'a [u8],
    project: &'a [u8],
    variables: &'a [(&'a str, &'a str)],
    flags: &'a [&'a str],
}

impl Given<'_> {
    fn load(&self) -> Result<Settings> {
        let home = TempDir::new().unwrap();
        let files = [(".config/donewhen/config.toml", self.user), (PROJECT_FILE, self.project)];
        for (path, content) in files.into_iter().filter(|(_, content)| !content.is_empty()) {
            crate::files::write(&home.path().join(path), content).unwrap();
        }
        let env = Env::new(self.variables.iter().copied()).with("HOME", home.path());
        let command = clap::Command::new("").args(keys().iter().flat_map(Key::flags));
        let flags = command.no_binary_name(true).try_get_matches_from(self.flags).unwrap();
        Settings::load(&flags, &env, Some(home.path()))?.approve_commands()
    }

    #[track_caller]
    fn refused(&self, words: &str) {
        let error = self.load().unwrap_err();
        assert_eq!(error.kind, ErrorKind::Usage);
        assert!(error.render().contains(words), "no {words:?} in:\n{}", error.render());
    }
}

fn project(file: &(impl AsRef<[u8]> + ?Sized)) -> Given<'_> {
    Given { project: file.as_ref(), ..Given::default() }
}

#[test]
fn a_flag_beats_a_variable_then_the_project_then_the_user() {
    for given in 0..16 {
        let has = |source: u8| given >> source & 1 == 1;
        let sources = Given {
            user: if has(0) { b"rounds = 1" } else { b"" },
            project: if has(1) { b"rounds = 2" } else { b"" },
            variables: if has(2) { &[("DONEWHEN_ROUNDS", "3")] } else { &[] },
            flags: if has(3) { &["--rounds=4"] } else { &[] },
        };
        let nearest = (0..4).rfind(|source| has(*source)).map_or(8, |source| source + 1);
        assert_eq!(sources.load().unwrap().run.rounds, u32::from(nearest), "{given:04b}");
    }
}

#[test]
fn a_switch_can_be_turned_back_and_an_empty_variable_is_unset() {
    let polish = |variable, flags| {
        let variables = &[("DONEWHEN_POLISH", variable)];
        Given { variables, flags, ..project("polish = false") }.load().unwrap().run.polish
    };
    assert!(!polish("", &[]));
    assert!(polish("Yes", &[]));
    assert!(polish("0", &["--polish"]));
    assert!(!polish("1", &["--polish", "--no-polish"]));
}

#[test]
fn an_unknown_key_is_an_error_that_names_the_nearest() {
    project("round = 3").refused("there is no setting `round`\nhint: did you mean `rounds`?");
    project("[judge]\nmodle = 'm'").refused("`judge-modle`\nhint: did you mean `judge-model`?");
    project("colour = true").refused("hint: keys are spelt like the flags");
    Given { user: b"bugdet = 5", ..Given::default() }.refused("donewhen/config.toml: there");
    Given { variables: &[("DONEWHEN_BUGDET", "5")], ..Given::default() }
        .refused("DONEWHEN_BUGDET is not a setting\nhint: did you mean DONEWHEN_BUDGET?");
    Given { variables: &[("DONEWHEN_NO_POLISH", "1")], ..Given::default() }
        .refused("did you mean DONEWHEN_POLISH?");
    let unrelated = Given { variables: &[("DONEWHEN_CHECKOUT", "/src")], ..Given::default() };
    assert_eq!(unrelated.load().unwrap().freeze(), Given::default().load().unwrap().freeze());
}

#[test]
fn a_bad_value_is_refused_even_where_a_flag_would_replace_it() {
    for (file, words) in [
        ("rounds = 0", "`rounds` in .donewhen/config.toml cannot be \"0\""),
        ("rounds = 2.5", "a whole number from 1 to 10000"),
        ("jobs = 33", "from 1 to 32"),
        ("time = 90", "a length of time such as"),
        ("time = '0s'", "a length of time such as"),
        ("budget = nan", "dollars above zero"),
        ("budget = '1,500'", "dollars above zero"),
        ("land = 'always'", "one of best, done, never"),
        ("polish = 'maybe'", "true or false"),
        ("agent-args = '\"open'", "closed quotes"),
        ("model = ['a']", "`model` cannot be a list"),
        ("retry_delay = '1s'\nretry-delay = '2s'", "`retry-delay` is set twice"),
        ("jobs = 2\ntime\u{a0}= '1h'", "a non-breaking space or a curly quote"),
        ("agent = “claude”", "a non-breaking space or a curly quote"),
        ("jobs = 2\nagent = claude", "line 2"),
    ] {
        Given { flags: &["--rounds=3"], ..project(file) }.refused(words);
    }
    project(b"jobs = 2\nmessage = 'caf\xE9'").refused("line 2 is not UTF-8");
    project(&"#".repeat((1 << 20) + 1)).refused("is over 1 MiB");
}

#[test]
fn a_file_reads_the_same_however_it_is_typed_or_saved() {
    let clean =
        "budget = 2.5\ngate = \"checks\"\nkeep-brief = true\njudge-args = [\"-c\", \"a b\"]\n";
    let expected = project(clean).load().unwrap();
    assert_eq!(
        expected.agents.roles[&crate::role::Role::Judge].args.clone().unwrap(),
        ["-c", "a b"]
    );
    assert!(expected.run.keep_brief && expected.run.budget == Some(2.5));
    let marked = format!("\u{feff}{clean}");
    for file in [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
        "Budget='$2.50' # a night\nGATE=' Checks'\nkeep_brief='yes'\n[Judge]\nargs=\"-c 'a b'\""
            .into(),
    ] {
        assert_eq!(project(&file).load().unwrap().freeze(), expected.freeze());
    }
}

#[test]
fn a_file_that_is_there_but_cannot_be_read_is_not_passed_over() {
    let root = TempDir::new().unwrap();
    let path = root.path().join(PROJECT_FILE);
    let error = || Settings::load(&ArgMatches::default(), &Env::default(), Some(root.path()));
    fs::create_dir_all(&path).unwrap();
    assert!(error().unwrap_err().message.ends_with("config.toml: is not an ordinary file"));
    fs::remove_dir(&path).unwrap();
    std::os::unix::fs::symlink("gone", &path).unwrap();
    assert!(error().unwrap_err().message.ends_with("config.toml: is a link that dangles or loops"));
}

#[test]
fn a_projects_file_cannot_say_where_a_key_is_sent_or_loosen_the_sandbox() {
    for file in [
        "base-url = 'http://localhost:1'",
        "BASE_URL = 'http://localhost:1'",
        "[base]\nurl = 'http://localhost:1'",
        "sandbox = false",
        "writable = ['/']",
    ] {
        project(file).refused("a project's file cannot set this");
        let own = Given { user: file.as_bytes(), ..Given::default() }.load().unwrap();
        assert!(own.iter().any(|(.., origin)| matches!(origin, Origin::UserFile(_))), "{file}");
    }
}

#[test]
fn a_run_keeps_its_settings_except_against_a_flag() {
    let frozen = Settings::from_pairs(&[("jobs", "2"), ("time", "1h")]).unwrap().freeze();
    let later = Given {
        user: b"base-url = 'http://localhost:1'",
        project: b"jobs = 5\nbudget = 9",
        variables: &[("DONEWHEN_ROUNDS", "20")],
        flags: &["--time=2h"],
    };
    let settings = later.load().unwrap().thaw(&frozen).unwrap();
    assert_eq!(
        ["jobs", "budget", "rounds", "time", "base-url"].map(|name| settings.freeze().remove(name)),
        [Some("2"), None, Some("8"), Some("2h"), Some("http://localhost:1")]
            .map(|it| it.map(String::from))
    );
}

#[test]
fn a_server_and_a_model_go_with_the_agent_that_they_were_set_for() {
    let paired = "agent = 'openai'\nbase-url = 'http://localhost:1'\nmodel = 'm'";
    let (alone, other) = ("base-url = 'http://localhost:1'\nmodel = 'm'", "agent = 'anthropic'");
    let has_them = |settings: Settings| {
        assert_eq!(settings.agents.base_url.is_some(), settings.agents.main.model.is_some());
        settings.agents.base_url.is_some()
    };
    let load = |user: &str, project: &str, flags| {
        let (user, project) = (user.as_bytes(), project.as_bytes());
        Given { user, project, flags, ..Given::default() }.load().unwrap()
    };
    assert!(!has_them(load(paired, "", &["--agent=anthropic"])));
    assert!(!has_them(load(paired, other, &[])));
    assert!(!has_them(load(alone, other, &[])));
    assert!(has_them(load(paired, "agent = 'OpenAI'", &[])));
    assert!(has_them(load(alone, "", &["--agent=ollama"])));
    assert!(has_them(load(paired, other, &["--base-url=http://localhost:2", "--model=n"])));

    for own in [paired, alone] {
        let (ours, theirs) = (load(own, "", &[]).freeze(), load(other, "", &[]).freeze());
        assert!(has_them(load(other, "", &[]).thaw(&ours).unwrap()));
        assert_eq!(
            load(other, "", &[]).thaw(&ours).unwrap().agents.main.agent.as_deref(),
            Some("openai")
        );
        assert!(!has_them(load("", "", &["--agent=anthropic"]).thaw(&ours).unwrap()));
        assert!(!has_them(load(own, "", &[]).thaw(&theirs).unwrap()));
    }
    let unnamed = load("", "", &[]).freeze();
    assert_eq!(
        load(other, "", &[]).thaw(&unnamed).unwrap().agents.main.agent.as_deref(),
        Some("anthropic")
    );
}

#[test]
fn every_choice_in_the_table_has_a_typed_value() {
    for key in keys() {
        let Shape::Choice(choices) = key.shape else { continue };
        for choice in choices {
            assert!(Settings::from_pairs(&[(&key.name, choice)]).is_ok(), "{} {choice}", key.name);
        }
    }
}

proptest::proptest! {
    #![proptest_config(crate::seeded::config(200))]

    #[test]
    fn any_file_loads_or_gives_an_error_that_names_it(
        file in r#"(rounds|time|agent-args|\[judge\]| = |=|"|'|\[|\]|,|\.|-|9{1,25}|h|é|\u{a0}|\u{feff}|#|\n|\r){0,20}"#,
    ) {
        if let Err(error) = project(&file).load() {
            assert!(error.render().contains("config.toml"), "{}", error.render());
        }
    }

    #[test]
    fn any_value_is_taken_or_refused_by_name(
        key in 0..keys().len(),
        value in r#"(-|0|9{1,25}|\.|e|h|m|inf|NaN|\$|,|=|:|@|"|'|\\|é| |true){0,6}"#,
    ) {
        let name = &keys()[key].name;
        if let Err(error) = Settings::from_pairs(&[(name, &value)]) {
            assert!(error.render().contains(name.as_str()), "{}", error.render());
        }
    }
}
