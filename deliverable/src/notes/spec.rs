//! The spec that `--from` names, and the lines in it that no unattended run can check.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use donewhen_shared::git::Repo;
use donewhen_shared::record::{self, WhyLocal};
use donewhen_shared::secrets::Secrets;
use donewhen_shared::{Context, Error, Result, text};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::draft::{MAX_TEXT_BYTES, decode, read_text};

const STDIN: &str = "stdin";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    pub text: String,
}

impl Spec {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, text) = match path.to_str() {
            Some("-") => (STDIN.into(), read_stdin()?),
            _ => (path.file_name().unwrap_or_default().to_string_lossy(), read_text(path)?),
        };
        if text.trim().is_empty() {
            return Err(Error::usage(format!("{name} is empty"))
                .hint("save the spec first, or give a goal in its place"));
        }
        Ok(Self { name: text::one_line(&name, 100), text: text::printable(&text) })
    }

    /// Why the spec that was read from `path` must not be committed, if it must not.
    pub fn why_local(&self, repo: &Repo, path: &Path) -> Result<Option<WhyLocal>> {
        let file = [(path.to_owned(), self.text.as_bytes())];
        Ok(record::why_local(repo, &Secrets::from_env(&repo.env), &file)?[0])
    }

    /// The lines that seem to need a person. The drafter also looks, in any language.
    pub fn lines_for_a_person(&self) -> Vec<String> {
        static WORDS: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = concat!(
                r"(?i)\b(sign(ed|s)?[ -]off|manual(ly)? (test|verif|check|QA)|usability (test|stud)",
                r"|(test|verif|check)\w* (manually|by hand)|(on|with) (a )?(real|physical) (device|phone)",
                r"|(approved|accepted|reviewed|validated) by (the |a )?(customer|client|product|design|legal|QA)",
                r"|(valid|approuv|sign|recett)\w+ par (le |la |l['’])(client|métier|product|PO\b|équipe)",
                r"|(test|vérifi)\w* (manuel|à la main))",
            );
            text::pattern(pattern)
        });
        let bare = |line: &str| {
            let line = line.trim_matches(|it: char| it.is_whitespace() || "-*#>\",".contains(it));
            let boxed = ["[ ]", "[x]", "[X]"].iter().find_map(|it| line.strip_prefix(it));
            text::one_line(boxed.unwrap_or(line), 200)
        };
        self.text.lines().filter(|line| WORDS.is_match(line)).map(bare).take(20).collect()
    }

    /// The lines that seem to need a person and that the brief does not quote.
    pub fn dropped_from(&self, brief: &str) -> Vec<String> {
        let letters = |text: &str| -> String {
            text.to_lowercase().chars().filter(|it| it.is_alphabetic()).collect()
        };
        let (brief, mut lines) = (letters(brief), self.lines_for_a_person());
        // A label such as `CA3 :` is seldom quoted along.
        let words = |line: &str| {
            let labelled = line.split_once(':').filter(|(label, _)| label.len() < 16);
            letters(labelled.map_or(line, |(_, rest)| rest))
        };
        lines.retain(|line| !brief.contains(&words(line)));
        lines
    }
}

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(MAX_TEXT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .context("read stdin")?;
    if bytes.len() > MAX_TEXT_BYTES {
        return Err(Error::usage("the spec on stdin is over 1 MiB").hint("use a shorter one"));
    }
    // The interview's answers then come from the terminal, if there is one.
    if let Ok(terminal) = std::fs::File::options().read(true).write(true).open("/dev/tty") {
        rustix::stdio::dup2_stdin(terminal).context("open the terminal")?;
    }
    decode(&bytes, STDIN)
}

#[test]
fn lines_that_need_a_person_are_found_in_any_style_of_spec() {
    let text = "- [x] Signed off by the customer\n- [ ] The badge is red\n\
                    ### CA3 : La maquette est validée par le client\n\
                    \t\"Verify manually in a browser\",\n\
                    2. WHEN an order is approved by a manager THEN it SHALL ship\n";
    let spec = Spec { name: "spec.md".into(), text: text.into() };
    let wanted = [
        "Signed off by the customer",
        "CA3 : La maquette est validée par le client",
        "Verify manually in a browser",
    ];
    assert_eq!(spec.lines_for_a_person(), wanted);
    let brief = "- \"signed-off by the customer\"\n- « La maquette est validée par le client »";
    assert_eq!(spec.dropped_from(brief), wanted[2..]);
}
