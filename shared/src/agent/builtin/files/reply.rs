//! Finds the files in the code blocks of a reply.

use std::collections::{BTreeMap, BTreeSet};

use super::select::{ShownFile, extension};
use crate::test_results::files::{file_name, is_test_file};

/// Each block is compared with every file that was shown.
const MOST_GUESSES: usize = 20;

pub struct ParsedReply {
    /// All that is not in a fence.
    pub prose: String,
    /// The new content of each file that changed.
    pub files: BTreeMap<String, String>,
}

struct CodeBlock<'a> {
    /// The last line of prose before it.
    lead: &'a str,
    info: &'a str,
    content: String,
}

/// With `may_guess`, a block with no name goes to the file that it obviously is.
pub fn parse(reply: &str, shown: &[ShownFile], may_guess: bool) -> ParsedReply {
    let (prose, blocks) = split(reply);
    let (mut files, mut unnamed) = (BTreeMap::new(), Vec::new());
    for mut block in blocks.into_iter().filter(|it| !["diff", "patch"].contains(&it.language())) {
        let name = block.take_name(shown);
        // An empty block must not wipe a file.
        let is_unchanged =
            |file: &ShownFile| ["", file.content.trim()].contains(&block.content.trim());
        match name {
            Some(name) if shown.iter().any(|file| file.name == name && is_unchanged(file)) => {}
            Some(name) => files.extend([(name, block.content)]),
            None if shown.iter().any(is_unchanged) => {}
            None => unnamed.push(block),
        }
    }
    if may_guess && files.is_empty() {
        files.extend(guess(&unnamed, shown));
    }
    ParsedReply { prose, files }
}

fn split(reply: &str) -> (String, Vec<CodeBlock<'_>>) {
    // A reasoning model's drafts are not its answer.
    let after_thinking =
        reply.trim_start().strip_prefix("<think>").and_then(|it| it.split_once("</think>"));
    let reply = after_thinking.map_or(reply, |(_, answer)| answer);
    let (mut prose, mut blocks, mut lead) = (String::new(), Vec::new(), "");
    let mut lines = reply.lines();
    while let Some(line) = lines.next() {
        let Some((opening, info)) = fence(line) else {
            prose.extend([line, "\n"]);
            lead = if line.trim().is_empty() { lead } else { line };
            continue;
        };
        let indent = &line[..line.len() - line.trim_start().len()];
        let (mut content, mut depth) = (String::new(), 1);
        for line in lines.by_ref() {
            // A Markdown file's own blocks often come in fences of the same length.
            match fence(line).filter(|(mark, _)| mark.starts_with(opening)) {
                Some((_, "")) => depth -= 1,
                Some(_) => depth += 1,
                None => {}
            }
            if depth == 0 {
                blocks.push(CodeBlock { lead: std::mem::take(&mut lead), info, content });
                break;
            }
            content.extend([line.strip_prefix(indent).unwrap_or(line), "\n"]);
        }
    }
    (prose, blocks)
}

/// A fence's mark, and the words after it.
fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let info = line.trim_start_matches(line.chars().next().filter(|c| "`~".contains(*c))?);
    let mark = &line[..line.len() - info.len()];
    (mark.len() >= 3 && !info.contains('`')).then_some((mark, info.trim()))
}

impl CodeBlock<'_> {
    fn language(&self) -> &str {
        self.info.split([' ', ':']).next().unwrap_or_default()
    }

    /// The file named on the fence's own line, on the line before it, or on the block's first line.
    /// A first line that only names the file is removed, unless the file already starts with it.
    fn take_name(&mut self, shown: &[ShownFile]) -> Option<String> {
        let in_info = self.info.split([' ', ':', '=']).find_map(|word| as_path(word, shown));
        let in_lead = as_path(self.lead, shown).filter(|name| self.could_be(name));
        let (first, rest) = self.content.split_once('\n').unwrap_or_default();
        let comment = ["# ", "//", "--", "/*", "<!--"].iter().find_map(|it| first.strip_prefix(it));
        let comment = comment.filter(|_| !["md", "markdown"].contains(&self.language()));
        let label = comment.or(shown.iter().any(|file| file.name == first).then_some(first));
        let in_label =
            label.and_then(|it| as_path(it.trim_end_matches(['*', '/', '-', '>']), shown));
        let name = in_info.or(in_lead).or(in_label.clone())?;
        let was_there = shown.iter().any(|it| it.name == name && it.content.starts_with(first));
        if !was_there && (first == name || in_label.as_ref() == Some(&name)) {
            self.content = rest.into();
        }
        Some(name)
    }

    /// A command to run, or what one prints, is not a source file.
    fn could_be(&self, name: &str) -> bool {
        match self.language() {
            "sh" | "bash" | "shell" | "zsh" => ["sh", "bash", "zsh", ""].contains(&extension(name)),
            "console" | "output" => false,
            _ => true,
        }
    }
}

/// The path, if `text` is one and nothing else but decoration: `**File: src/a.py**:`.
fn as_path(text: &str, shown: &[ShownFile]) -> Option<String> {
    let bare = |text: &str| {
        let text = text.trim_start_matches(|c: char| c.is_whitespace() || "#*`'\"-[(".contains(c));
        text.trim_end_matches(|c: char| c.is_whitespace() || "*`'\":])".contains(c)).to_owned()
    };
    let mut path = bare(text);
    if let Some((label, rest)) = path.split_once(':')
        && ["file", "filename", "path", "new file"].contains(&bare(label).to_lowercase().as_str())
    {
        path = bare(rest);
    }
    let path = path.trim_start_matches("./");
    let mut by_base = shown.iter().filter(|it| file_name(&it.name) == path);
    match (by_base.next(), by_base.next()) {
        _ if shown.iter().any(|it| it.name == path) => Some(path.into()),
        (Some(only), None) => Some(only.name.clone()),
        _ => {
            let is_plain = path.chars().all(|c| c.is_alphanumeric() || "_-./@+[]".contains(c));
            let has_extension = extension(path).starts_with(|c: char| c.is_ascii_alphabetic());
            let is_well_known = ["Makefile", "Dockerfile"].iter().any(|name| path.ends_with(name));
            (is_plain && (has_extension || is_well_known)).then(|| path.into())
        }
    }
}

/// The block and the source file that are most alike. The block must keep half of the file's words,
/// unless the file is the only code that was shown or is named just before the block.
fn guess(blocks: &[CodeBlock], shown: &[ShownFile]) -> Option<(String, String)> {
    let is_code = |file: &ShownFile| !["md", "txt", "rst"].contains(&extension(&file.name));
    let code_files = shown.iter().filter(|file| file.is_source() && is_code(file)).count();
    let mut candidates = Vec::new();
    for block in &blocks[blocks.len().saturating_sub(MOST_GUESSES)..] {
        let tests = shown.iter().filter(|file| is_test_file(&file.name));
        let like_a_test = tests.map(|test| compare(block, test).0).fold(0.0, f64::max);
        for file in shown.iter().filter(|file| file.is_source() && block.could_be(&file.name)) {
            let (likeness, kept) = compare(block, file);
            let is_obvious = (code_files == 1 && is_code(file)) || block.lead.contains(&file.name);
            if (is_obvious || kept >= 0.5) && (like_a_test < 0.6 || likeness > like_a_test) {
                candidates.push((likeness, file, block));
            }
        }
    }
    let (_, file, block) = candidates.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((file.name.clone(), block.content.clone()))
}

/// The words that the two have in common: as a share of all their words, and of the file's.
fn compare(block: &CodeBlock, file: &ShownFile) -> (f64, f64) {
    let is_gap = |c: char| !c.is_alphanumeric() && c != '_';
    let [new, old]: [BTreeSet<_>; 2] = [&block.content, &file.content]
        .map(|text| text.split(is_gap).filter(|word| !word.is_empty()).collect());
    let share = |total: usize| new.intersection(&old).count() as f64 / total.max(1) as f64;
    (share(new.union(&old).count()), share(old.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "def add(a, b):\n    return a - b\n";
    const NEW: &str = "def add(a, b):\n    return a + b\n";
    const TEST: &str = "from calc import add\nassert add(1, 2) == 3\n";

    fn files(reply: &str, more: &[(&str, &str)]) -> Vec<(String, String)> {
        let all = [("src/calc.py", OLD), ("test_calc.py", TEST), ("README.md", "Adds.\n")];
        let shown = |(name, content): &(&str, &str)| ShownFile {
            name: name.to_string(),
            content: content.to_string(),
            whole: true,
        };
        let shown: Vec<_> = all.iter().chain(more).map(shown).collect();
        parse(reply, &shown, true).files.into_iter().collect()
    }

    #[test]
    fn a_file_is_found_however_it_is_named() {
        for reply in [
            format!("src/calc.py\n```python\n{NEW}```"),
            format!("**File:** `./src/calc.py`:\n\n~~~\n{NEW}~~~\nDone."),
            format!("```python title=\"calc.py\"\n{NEW}```"),
            format!("```python\n# src/calc.py\n{NEW}```"),
            format!("```\nsrc/calc.py\n{NEW}```"),
            format!("Here it is.\r\n```python\r\n{}```\r\n", NEW.replace('\n', "\r\n")),
            format!("1. Fix:\n  ```py\n  {}```", NEW.replace('\n', "\n  ")),
            format!("Was:\n```\n{OLD}```\nNow:\n```\n{NEW}```\nUse:\n```\nprint(add(1, 2))\n```"),
            format!(
                "```\n{NEW}```\ntest_calc.py\n```\n{TEST}```\nsrc/calc.py:\n```sh\npytest\n```"
            ),
            format!("<think>\ncalc.py\n```\ndraft\n```\n</think>\n```\n{NEW}```"),
        ] {
            assert_eq!(files(&reply, &[]), [("src/calc.py".into(), NEW.into())], "{reply}");
        }
    }

    #[test]
    fn what_is_no_file_is_not_written() {
        for reply in [
            format!("src/calc.py\n```python\n{NEW}"),
            format!("```python\n{TEST}assert add(2, 1) == 3\n```"),
            "src/calc.py\n```python\n```".into(),
            "```\nsrc/calc.py\n```".into(),
            "src/calc.py\n```diff\n-a\n+b\n```".into(),
            "Run:\n```bash\npython3 test_calc.py\n```".into(),
        ] {
            assert_eq!(files(&reply, &[]), [], "{reply}");
        }
    }

    #[test]
    fn among_several_files_a_guess_needs_a_likeness() {
        let other = [("main.py", "print('hello')\n")];
        assert_eq!(files(&format!("```\n{NEW}```"), &other)[0].0, "src/calc.py");
        assert_eq!(files("```\nx = 1\n```", &other), []);
    }

    #[test]
    fn a_new_file_may_hold_fences() {
        let page = "# Use\n```sh\nmake\n```\n";
        assert_eq!(
            files(&format!("docs/use.md\n```md\n{page}```"), &[]),
            [("docs/use.md".into(), page.into())]
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded::config(256))]

        #[test]
        fn no_reply_empties_a_file_or_writes_a_test_that_it_does_not_name(
            reply in r"(```|~~~|py|src/calc\.py|File: |# |\*\*|<think>|</think>|assert add|é| |\n|\n){0,40}",
        ) {
            for (name, content) in files(&reply, &[]) {
                assert_ne!(name, "test_calc.py");
                assert!(name != "src/calc.py" || !content.trim().is_empty());
            }
        }
    }
}
