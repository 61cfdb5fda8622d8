//! Reads the values in a settings file of any usual format: `.env`, INI, TOML, YAML, JSON, `.npmrc`.

use std::sync::LazyLock;

use regex::Regex;

use crate::text;

/// No value is looked for further than this, so that a minified file is read in linear time.
const LONGEST_VALUE: usize = 8 << 10;

/// Each name with its value. A value may be listed in more than one reading.
pub(super) fn read(text: &str) -> Vec<(&str, &str)> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r#"(?-u)([A-Za-z_][\w.-]*)["']?[ \t]*(?:=|:[ \t"'])|\b(password)[ \t]"#)
    });
    let (mut values, mut next) = (Vec::new(), 0);
    while let Some(groups) = NAME.captures_at(text, next) {
        let (head, [name]) = groups.extract();
        next = groups.get_match().end() - usize::from(head.ends_with(['"', '\'']));
        let rest = &text[next..text.floor_char_boundary(next + LONGEST_VALUE)];
        let value = rest.trim_start_matches([' ', '\t']);
        if let Some(inner) = quoted(value) {
            next += rest.len() - value.len() + inner.len() + 2;
            values.push((name, inner));
        } else {
            let line = value.lines().next().unwrap_or_default();
            let line = line.split(" #").next().unwrap_or_default().trim_end();
            values.push((name, line.trim_end_matches([',', ';'])));
        }
    }
    values
}

/// The lines that give no name a value, such as those of a key. Comments are left out.
pub(super) fn bare_lines(text: &str) -> impl Iterator<Item = &str> {
    // Base64 ends in `=`.
    let is_bare = |line: &&str| read(line.trim_end_matches('=')).is_empty();
    text.lines().map(str::trim).filter(|line| !line.starts_with(['#', '['])).filter(is_bare)
}

/// What is between the quote that starts the text and its partner, which may be lines away.
fn quoted(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|it| "\"'`".contains(*it))?;
    let inner = &text[1..];
    let closes = |at: &usize| quote != '"' || !inner[..*at].ends_with('\\');
    inner.match_indices(quote).map(|(at, _)| at).find(closes).map(|end| &inner[..end])
}

#[test]
fn each_format_gives_its_values() {
    for line in [
        "export token=the-value # note",
        "token = 'the-value'",
        "token: the-value\r\n",
        r#"{"port":1,"url":"http://a/b?c=d","token":"the-value"}"#,
        r#"{"port": 1, "token": "the-value", "more": 2}"#,
        "//host:4873/:token=the-value",
        "# token=`the-value`;",
    ] {
        assert!(read(line).contains(&("token", "the-value")), "{line}: {:?}", read(line));
    }
    assert_eq!(read("machine a login b password the-value"), [("password", "the-value")]);
    assert_eq!(Vec::from_iter(bare_lines("# note\na=b\n QUJD==\n")), ["QUJD=="]);
}
