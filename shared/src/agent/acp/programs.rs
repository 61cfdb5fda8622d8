//! The programs that are driven through the protocol, by name.

pub struct AcpProgram {
    pub name: &'static str,
    /// The program, and the word that makes it speak the protocol.
    pub command: [&'static str; 2],
    pub login: &'static str,
    /// Its npm package and the key that takes the place of a login, if it has both.
    pub in_ci: Option<(&'static str, &'static str)>,
    /// For a program that takes its model only as a flag.
    pub model_flag: Option<&'static str>,
}

const PLAIN: AcpProgram =
    AcpProgram { name: "", command: ["", ""], login: "", in_ci: None, model_flag: None };

pub static ACP_PROGRAMS: [AcpProgram; 4] = [
    AcpProgram {
        name: "copilot",
        command: ["copilot", "--acp"],
        login: "copilot login",
        in_ci: Some(("@github/copilot", "COPILOT_GITHUB_TOKEN")),
        model_flag: Some("--model"),
    },
    AcpProgram {
        name: "cursor",
        command: ["cursor-agent", "acp"],
        login: "cursor-agent login",
        ..PLAIN
    },
    AcpProgram { name: "kiro", command: ["kiro-cli", "acp"], login: "kiro-cli login", ..PLAIN },
    AcpProgram { name: "goose", command: ["goose", "acp"], login: "goose configure", ..PLAIN },
];
