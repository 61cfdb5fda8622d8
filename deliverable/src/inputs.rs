//! What the user brings: a spec, files and links.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use donewhen_shared::brief::{Asset, MAX_ASSET_BYTES};
use donewhen_shared::{Error, Result, text};
use regex::Regex;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::draft::{self, Assets, INTERVIEW};

const LINKS: &str = "links.md";
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    pub text: String,
}

impl Spec {
    pub fn read(path: &Path) -> Result<Self> {
        let name = text::one_line(&path.file_name().unwrap_or_default().to_string_lossy(), 100);
        let text = text::printable(&draft::read_text(path, 1 << 20)?);
        if text.trim().is_empty() {
            return Err(Error::usage(format!("{} is empty", path.display()))
                .hint("save the spec first, or give a goal in its place"));
        }
        Ok(Self { name, text })
    }

    /// The lines that seem to need a person. This backs up the drafter, who reads any language.
    pub fn left_to_a_person(&self) -> Vec<String> {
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

    /// Those of them that the brief does not quote.
    pub fn dropped_from(&self, brief: &str) -> Vec<String> {
        let letters = |text: &str| -> String {
            text.to_lowercase().chars().filter(|it| it.is_alphabetic()).collect()
        };
        let (brief, mut lines) = (letters(brief), self.left_to_a_person());
        // A label such as `CA3 :` is seldom quoted along.
        let words = |line: &str| {
            let labelled = line.split_once(':').filter(|(label, _)| label.len() < 16);
            letters(labelled.map_or(line, |(_, rest)| rest))
        };
        lines.retain(|line| !brief.contains(&words(line)));
        lines
    }
}

/// What `--asset` named. Files are read at once, so that a slip is found before anything is paid.
#[derive(Default)]
pub struct Brought {
    files: Vec<(String, Asset)>,
    links: Vec<Url>,
}

impl Brought {
    pub fn read<'a>(typed: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let mut brought = Self::default();
        for typed in typed {
            let path = Path::new(typed);
            let name = plain(&path.file_name().unwrap_or_default().to_string_lossy());
            if typed.contains("://") {
                let url =
                    Url::parse(typed).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
                brought.links.push(url.ok_or_else(|| {
                    Error::usage(format!("{} is not a web address", text::one_line(typed, 100)))
                        .hint("give a file, or a link that starts with https://")
                })?);
            } else if path.is_dir() {
                let inside = draft::read_assets(path)?.into_iter();
                let inside = inside.filter(|(file, _)| !draft::may_be_secret(file));
                brought.files.extend(inside.map(|(file, it)| (format!("{name}/{file}"), it)));
            } else {
                brought.files.push((name, draft::read_asset(path)?));
            }
        }
        Ok(brought)
    }

    pub fn has_links(&self) -> bool {
        !self.links.is_empty()
    }

    /// Adds it all to `assets`, and returns the names, then a warning for each link that could
    /// not be fetched.
    pub fn add_to(self, assets: &mut Assets) -> (Vec<String>, Vec<String>) {
        let mut warnings = Vec::new();
        let mut names: Vec<_> =
            self.files.into_iter().map(|(name, it)| add(assets, &name, it)).collect();
        for mut url in self.links {
            let fetched = download(&url);
            // The list of links is committed.
            let _ = (url.set_username(""), url.set_password(None));
            let fate = match fetched {
                Ok((name, bytes)) => {
                    names.push(add(assets, &name, Asset { bytes, executable: false }));
                    format!("saved as {}", names[names.len() - 1])
                }
                Err(why) => {
                    warnings.push(format!(
                        "Could not fetch {url} ({why}), so only the link is kept. If agents must \
                         see it, export it and give the file."
                    ));
                    "could not be fetched".to_owned()
                }
            };
            let empty = Asset { bytes: Vec::new(), executable: false };
            let list = assets.entry(LINKS.into()).or_insert(empty);
            let line = format!("- <{url}>: {fate}\n");
            if !String::from_utf8_lossy(&list.bytes).contains(&line) {
                list.bytes.extend(line.bytes());
            }
            names.push(LINKS.into());
        }
        (names, warnings)
    }
}

/// Under a name that no other file has, in any letter case.
fn add(assets: &mut Assets, name: &str, asset: Asset) -> String {
    let (stem, dot_extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let is_free = |name: &String| {
        let clashes = |(other, it): (&String, &Asset)| {
            other.to_lowercase() == name.to_lowercase() && (other != name || *it != asset)
        };
        ![INTERVIEW, LINKS].contains(&&*name.to_lowercase()) && !assets.iter().any(clashes)
    };
    let numbered = (2..).map(|number| format!("{stem}-{number}{dot_extension}"));
    let name = [name.to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
    assets.insert(name.clone(), asset);
    name
}

/// A name that needs no quoting in a check.
fn plain(name: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || "._".contains(it);
    let parts: Vec<_> = name.split(|it| !is_plain(it)).filter(|part| !part.is_empty()).collect();
    let name = parts.join("-");
    let name = name.trim_start_matches(['.', '-']);
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(100))..];
    if name.is_empty() { "asset".into() } else { name.into() }
}

fn download(url: &Url) -> std::result::Result<(String, Vec<u8>), String> {
    let cause = |error: reqwest::Error| match error.status() {
        Some(status) => status.to_string(),
        None if error.is_timeout() => "no answer in time".into(),
        None => "no connection".into(),
    };
    let client = reqwest::blocking::Client::builder().timeout(DOWNLOAD_TIMEOUT);
    let client = client.user_agent(concat!("donewhen/", env!("CARGO_PKG_VERSION"))).build();
    let response = client.and_then(|it| it.get(url.clone()).send()?.error_for_status());
    let response = response.map_err(cause)?;
    let kind = response.headers().get("content-type").and_then(|it| it.to_str().ok());
    let kind = kind.and_then(|it| it.split(['/', ';', '+']).nth(1));
    let mut name = plain(url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default());
    if let Some(kind) = kind.filter(|_| !name.contains('.')) {
        name = format!("{name}.{}", if kind == "plain" { "txt".into() } else { plain(kind) });
    }
    let (mut bytes, limit) = (Vec::new(), MAX_ASSET_BYTES as u64);
    let announced = response.content_length().unwrap_or(0);
    if announced <= limit {
        response.take(limit + 1).read_to_end(&mut bytes).map_err(|_| "the transfer broke off")?;
    }
    if announced.max(bytes.len() as u64) > limit {
        Err("over 25 MiB".into())
    } else {
        Ok((name, bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        assert_eq!(spec.left_to_a_person(), wanted);
        let brief = "- \"signed-off by the customer\"\n- « La maquette est validée par le client »";
        assert_eq!(spec.dropped_from(brief), wanted[2..]);
    }

    #[test]
    fn assets_get_plain_names_that_never_clash() {
        assert_eq!(plain("Capture d’écran (2).png"), "Capture-d-écran-2-.png");
        assert_eq!([plain(".."), plain("-rf"), plain(".git")], ["asset", "rf", "git"]);
        let mut assets = Assets::new();
        let files = [("a.png", 1), ("a.png", 1), ("A.png", 2), ("interview.md", 3)];
        let names = files.map(|(name, byte)| {
            add(&mut assets, name, Asset { bytes: vec![byte], executable: false })
        });
        assert_eq!(names, ["a.png", "a.png", "A-2.png", "interview-2.md"]);
    }
}
