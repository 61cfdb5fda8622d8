//! Finding the files in a reply, from a model that may name them badly or not at all.

use std::collections::{BTreeMap, BTreeSet};

use super::select::Shown;

pub struct Reply {
    /// All that is not in a fence.
    pub prose: String,
    /// The new content of each file that changed.
    pub files: BTreeMap<String, String>,
}

struct Block<'a> {
    /// The last line of prose before it.
    lead: &'a str,
    info: &'a str,
    content: String,
}

/// With `may_guess`, a block with no name goes to the file that it obviously is.
pub fn read(reply: &str, shown: &[Shown], may_guess: bool) -> Reply {
    let (prose, blocks) = split(reply);
    let (mut files, mut unnamed) = (BTreeMap::new(), Vec::new());
    for mut block in blocks {
        match block.name(shown) {
            _ if ["diff", "patch"].contains(&block.language()) => {}
            Some(name) => {
                block.drop_label(&name, shown);
                // An empty block is a model that gave up, and must not wipe the file.
                let is_no_change = |file| block.repeats(file) || block.content.trim().is_empty();
                if !shown.iter().any(|file| file.name == name && is_no_change(file)) {
                    files.insert(name, block.content);
                }
            }
            None if shown.iter().any(|file| block.repeats(file)) => {}
            None => unnamed.push(block),
        }
    }
    if may_guess && files.is_empty() {
        files.extend(guess(&unnamed, shown));
    }
    Reply { prose, files }
}

fn split(reply: &str) -> (String, Vec<Block<'_>>) {
    // A reasoning model's drafts are not its answer.
    let reply = reply
        .trim_start()
        .strip_prefix("<think>")
        .and_then(|it| Some(it.split_once("</think>")?.1))
        .unwrap_or(reply);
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
                blocks.push(Block { lead: std::mem::take(&mut lead), info, content });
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

impl Block<'_> {
    fn language(&self) -> &str {
        self.info.split([' ', ':']).next().unwrap_or_default()
    }

    fn repeats(&self, file: &Shown) -> bool {
        self.content.trim() == file.content.trim()
    }

    /// From the fence's own line, a line that is only a name, or a comment that opens the block.
    fn name(&self, shown: &[Shown]) -> Option<String> {
        let in_info = self.info.split([' ', ':', '=']).find_map(|word| as_path(word, shown));
        let first =
            self.content.lines().next().filter(|line| shown.iter().any(|it| it.name == *line));
        let in_comment = || as_path(self.opening_comment().or(first)?, shown);
        let in_lead = || as_path(self.lead, shown).filter(|name| self.could_be(name));
        in_info.or_else(in_lead).or_else(in_comment)
    }

    fn opening_comment(&self) -> Option<&str> {
        let line = self.content.lines().next()?.trim();
        let comment =
            ["# ", "//", "--", "/*", "<!--"].iter().find_map(|mark| line.strip_prefix(mark));
        let is_heading = ["md", "markdown"].contains(&self.language());
        Some(comment.filter(|_| !is_heading)?.trim_end_matches("-->").trim_end_matches("*/"))
    }

    /// Takes off a first line that only named the file.
    fn drop_label(&mut self, name: &str, shown: &[Shown]) {
        let Some((first, rest)) = self.content.split_once('\n') else { return };
        let was_there = shown.iter().any(|it| it.name == name && it.content.starts_with(first));
        if !was_there
            && as_path(self.opening_comment().unwrap_or(first), shown).as_deref() == Some(name)
        {
            self.content = rest.into();
        }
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
fn as_path(text: &str, shown: &[Shown]) -> Option<String> {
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
    let mut by_base = shown.iter().filter(|it| it.name.rsplit('/').next() == Some(path));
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

pub fn extension(name: &str) -> &str {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if extension.chars().all(|c| c.is_ascii_alphanumeric()) { extension } else { "" }
}

/// Of the blocks and the files that may change, the pair that is most alike.
fn guess(blocks: &[Block], shown: &[Shown]) -> Option<(String, String)> {
    let is_prose = |file: &Shown| ["md", "txt", "rst"].contains(&extension(&file.name));
    let open: Vec<_> = shown.iter().filter(|file| file.whole && !file.is_fixed).collect();
    let code: Vec<_> = open.iter().filter(|file| !is_prose(file)).collect();
    let mut best = None;
    for block in blocks.iter().filter(|block| !block.content.trim().is_empty()) {
        let copies = |file: &Shown| file.is_fixed.then(|| likeness(&block.content, &file.content));
        let copied = shown.iter().filter_map(copies).fold(0.0, f64::max);
        for file in open.iter().filter(|file| block.could_be(&file.name)) {
            let score = likeness(&block.content, &file.content);
            let is_obvious = matches!(code[..], [only] if only.name == file.name)
                || block.lead.contains(&file.name);
            let is_likely = if is_obvious {
                copied < 0.6 || score > copied
            } else {
                score >= 0.5 && score > copied
            };
            if is_likely && best.is_none_or(|(most, _, _)| score >= most) {
                best = Some((score, file, block));
            }
        }
    }
    best.map(|(_, file, block)| (file.name.clone(), block.content.clone()))
}

/// The share of their words that two texts have in common.
fn likeness(a: &str, b: &str) -> f64 {
    let [a, b]: [BTreeSet<_>; 2] = [a, b].map(|it| {
        it.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .collect()
    });
    a.intersection(&b).count() as f64 / a.union(&b).count().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "def add(a, b):\n    return a - b\n";
    const NEW: &str = "def add(a, b):\n    return a + b\n";
    const TEST: &str = "from calc import add\nassert add(1, 2) == 3\n";

    fn files(reply: &str, more: &[(&str, &str)]) -> Vec<(String, String)> {
        let all = [("src/calc.py", OLD), ("test_calc.py", TEST), ("README.md", "Adds.\n")];
        let shown = |(name, content): &(&str, &str)| Shown {
            name: name.to_string(),
            content: content.to_string(),
            whole: true,
            is_fixed: name.starts_with("test"),
        };
        let shown: Vec<_> = all.iter().chain(more).map(shown).collect();
        read(reply, &shown, true).files.into_iter().collect()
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
}
