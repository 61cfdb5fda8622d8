//! A draft of a brief with its assets: how it is read from disk or a model's reply, and written.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use donewhen_shared::brief::{self, Asset, MAX_ASSET_BYTES, assets_folder};
use donewhen_shared::checkout::{is_dotenv, junk_root};
use donewhen_shared::{Error, Result, files, text};

/// The asset that tells how the brief came about. Builders never get it.
pub const INTERVIEW: &str = "interview.md";
pub const MAX_TEXT_BYTES: usize = 1 << 20;

pub type Assets = BTreeMap<String, Asset>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct BriefDraft {
    /// Empty until there is a brief.
    pub text: String,
    pub assets: Assets,
}

impl BriefDraft {
    /// The brief at `path` and its assets. Either may be missing.
    pub fn read(path: &Path) -> Result<Self> {
        let text = if path.exists() { read_text(path)? } else { String::new() };
        Ok(Self { text, assets: read_assets(&assets_folder(path))? })
    }

    /// Replaces `old` on disk with this draft, and touches no file that is the same in both.
    pub fn write_over(&self, old: &Self, path: &Path) -> Result<()> {
        let folder = assets_folder(path);
        for name in old.assets.keys().filter(|name| !self.assets.contains_key(*name)) {
            files::remove(&folder.join(name))?;
        }
        let mut changed = self.assets.clone();
        changed.retain(|name, asset| old.assets.get(name) != Some(asset));
        write_assets(&changed, &folder)?;
        if self.text == old.text {
            return Ok(());
        }
        // The file keeps its line endings, or the commit's diff would show every line as changed.
        let has_crlf = fs::read(path).is_ok_and(|it| it.windows(2).any(|pair| pair == b"\r\n"));
        files::write(path, self.text.replace('\n', if has_crlf { "\r\n" } else { "\n" }))
    }

    pub fn with_interview(mut self, transcript: String) -> Self {
        self.assets.insert(INTERVIEW.into(), Asset { bytes: transcript.into(), executable: false });
        self
    }

    pub fn parse(&self) -> brief::Brief {
        brief::parse(self.text.as_bytes()).brief
    }

    /// A short hash that differs between drafts.
    pub fn digest(&self) -> String {
        let asset = |(name, it): (&String, &Asset)| format!("{name} {}\n", text::digest(&it.bytes));
        let assets: String = self.assets.iter().map(asset).collect();
        text::digest(format!("{assets}{}", self.text).as_bytes())
    }
}

/// Reads a text file in any encoding that editors save.
pub fn read_text(path: &Path) -> Result<String> {
    decode(&read_bytes(path, MAX_TEXT_BYTES)?, &path.to_string_lossy())
}

pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    text::decode(bytes).map_err(|line| {
        Error::usage(format!("{name}: line {line} is not text"))
            .hint("save it as plain text or Markdown, in UTF-8")
    })
}

pub fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let refuse = |why: String| Error::usage(format!("{} {why}", path.display()));
    files::read(path, limit).map_err(|error| match error.kind() {
        ErrorKind::NotFound => refuse("does not exist".into()).hint("check the path"),
        ErrorKind::FileTooLarge => {
            refuse(format!("is over {} MiB", limit >> 20)).hint("use a smaller file")
        }
        ErrorKind::IsADirectory | ErrorKind::InvalidInput => {
            refuse("is not a file".into()).hint("give the path of a file")
        }
        _ => refuse(format!("cannot be read: {error}")),
    })
}

pub fn read_asset(path: &Path) -> Result<Asset> {
    let executable = path.metadata().is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
    Ok(Asset { bytes: read_bytes(path, MAX_ASSET_BYTES)?, executable })
}

pub fn read_assets(folder: &Path) -> Result<Assets> {
    let mut assets = Assets::new();
    for path in files::below(folder) {
        let name = path.strip_prefix(folder).unwrap_or(&path);
        // A `.env` may be a check's fixture: it is an asset, though never committed.
        let is_junk = junk_root(folder, name).is_some_and(|it| !may_be_secret(&it));
        if !is_junk && !name.iter().any(|part| part == ".git") {
            assets.insert(name.to_string_lossy().into_owned(), read_asset(&path)?);
        }
    }
    Ok(assets)
}

pub fn may_be_secret(asset: impl AsRef<Path>) -> bool {
    is_dotenv(&asset.as_ref().file_name().unwrap_or_default().to_string_lossy())
}

pub fn write_assets(assets: &Assets, folder: &Path) -> Result<()> {
    assets.iter().try_for_each(|(name, asset)| asset.write(&folder.join(name)))
}

/// Whether the text has a definition, even an invalid one.
pub fn is_a_brief(text: &str) -> bool {
    let parsed = brief::parse(text.as_bytes());
    !parsed.brief.definitions.is_empty() || parsed.problems.iter().any(|it| it.definition.is_some())
}

/// The brief with each of `items` under `## Assumptions`.
pub fn with_assumptions(text: String, items: &[String]) -> String {
    const HEADING: &str = "\n## Assumptions\n";
    let listed = brief::parse(text.as_bytes()).brief.assumptions;
    let missing: String =
        items.iter().filter(|it| !listed.contains(it)).map(|it| format!("- {it}\n")).collect();
    match text.split_once(HEADING).filter(|_| !listed.is_empty()) {
        _ if missing.is_empty() || !is_a_brief(&text) => text,
        Some((before, after)) => format!("{before}{HEADING}{missing}{}", after.trim_start()),
        None => format!("{text}{HEADING}{missing}"),
    }
}

/// The brief with the lines that make it wait for the brief `name`, and keep what that one promised.
pub fn with_earlier_brief(text: String, name: &str) -> String {
    let is_named = brief::read(text.as_bytes()).links.kept_briefs.iter().any(|it| it == name);
    match text.split_once('\n').filter(|(title, _)| title.starts_with("# ") && !is_named) {
        Some((title, rest)) => format!("{title}\n- After: {name}\n- Keeps: {name}\n{rest}"),
        None => text,
    }
}

/// The brief in a reply, without a greeting before it or a fence around it.
pub fn from_reply(reply: &str) -> String {
    let reply = reply.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines: Vec<_> = reply.lines().collect();
    let join = |lines: &[&str]| format!("{}\n", lines.join("\n").trim());
    let is_fence = |line: &str| line.starts_with("```") || line.starts_with("~~~");
    // The title is above the first section. Below it, `# ` can start a comment in a check.
    let opening = lines.iter().take_while(|line| !line.starts_with("##"));
    let heading = |words: &str| {
        opening.clone().position(|line| line.starts_with("# ") && line.contains(words))
    };
    // Front matter and quoted commands have comments too, so the parser's title is preferred.
    let title = heading(&brief::parse(reply.as_bytes()).brief.title).or(heading("")).unwrap_or(0);
    let (before, body) = lines.split_at(title);
    if before.iter().filter(|line| is_fence(line)).count() % 2 == 0 {
        return join(body);
    }
    // Models may leave the outer fence open, so take the reading that has fewer parse errors.
    let is_bare =
        |line: &&str| is_fence(line) && line.trim_end().trim_matches(['`', '~']).is_empty();
    let cut = body.iter().rposition(is_bare).map(|end| join(&body[..end]));
    let errors = |text: &String| {
        brief::parse(text.as_bytes()).problems.iter().filter(|it| it.is_error()).count()
    };
    cut.into_iter().chain([join(body)]).min_by_key(errors).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use donewhen_shared::brief::Bundle;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SCRIPTS: [&str; 4] = [
        "test -f a",
        "# Title-like\n./run 'é'\t\"$x\"",
        "cat <<EOF\n\n## Not a heading\nEOF",
        "echo 通知",
    ];
    const WRAPPINGS: [(&str, &str); 9] = [
        ("", ""),
        ("\u{feff}", "\n\n"),
        ("Here is the brief.\n\n", ""),
        ("```markdown\n", "```"),
        ("Voilà :\n\n````md\n\n", "````\n\nDites-moi si cela convient."),
        ("```\n", ""),
        ("---\n# a comment\nstatus: draft\n---\n", ""),
        ("I ran:\n```sh\n# a comment\nls\n```\n", ""),
        ("I ran:\n```sh\nls\n```\n~~~markdown\n", "~~~\n"),
    ];

    fn briefs() -> impl Strategy<Value = (String, Vec<&'static str>)> {
        let words = || "[A-Zé通][a-zé通]{2,8}( [a-zà]{2,8}){1,3}";
        let definition = (words(), words(), prop::sample::select(&SCRIPTS[..]));
        (words(), prop::collection::vec(definition, 1..5)).prop_map(|(title, definitions)| {
            let mut text = format!("# {title}\n\n## Definitions of done\n");
            for (number, (title, statement, script)) in (1..).zip(&definitions) {
                text += &format!(
                    "\n### D{number}: {title}\n{statement}.\n\n```sh check\n{script}\n```\n"
                );
            }
            (text, definitions.into_iter().map(|it| it.2).collect())
        })
    }

    fn assets() -> impl Strategy<Value = Assets> {
        let asset = (any::<Vec<u8>>(), any::<bool>());
        let asset = asset.prop_map(|(bytes, executable)| Asset { bytes, executable });
        prop::collection::btree_map("(hidden/)?[a-c ]{1,2}\\.png", asset, 0..4)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 96,
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_is_written_reads_back_the_same(
            (text, scripts) in briefs(),
            (before, after) in prop::sample::select(&WRAPPINGS[..]),
            line_end in "\r?\n",
            assets in assets(),
            earlier in assets(),
        ) {
            let reply = format!("{before}{text}{after}").replace('\n', &line_end);
            let draft = BriefDraft { text: from_reply(&reply), assets };
            prop_assert_eq!(&draft.text, &text);

            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("job.md");
            let old = BriefDraft { text: "# Old\n".into(), assets: earlier };
            old.write_over(&BriefDraft::default(), &path).unwrap();
            draft.write_over(&old, &path).unwrap();
            prop_assert_eq!(&BriefDraft::read(&path).unwrap(), &draft);
            let bundle = Bundle::load(&path, folder.path(), &Default::default()).unwrap();
            let read: Vec<_> = bundle.brief.definitions.iter().filter_map(|it| it.check.script()).collect();
            prop_assert_eq!(read, scripts);
            prop_assert_eq!(bundle.assets, draft.assets);
        }

        #[test]
        fn nothing_is_added_to_a_reply(reply in "(# |## |```|~~~|\n|\r\n|sh check|D1: |é| ){0,30}") {
            let brief = from_reply(&reply);
            prop_assert!(reply.replace("\r\n", "\n").contains(brief.trim_end()));
        }
    }
}
