//! Secrets that their form gives away: providers' tokens, private keys, and logins in addresses.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::text;

const TOKENS: [&str; 17] = [
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"github_pat_\w{30,}",
    r"glpat-[\w-]{20,}",
    r"\bsk-(?:ant|proj|or|svcacct|admin)-[\w-]{20,}",
    r"\bsk-[A-Za-z0-9]{32,}",
    r"[sr]k_live_[A-Za-z0-9]{20,}",
    r"whsec_[A-Za-z0-9]{24,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\bAIza[\w-]{35}",
    r"\bya29\.[\w-]{30,}",
    r"xox[abeprs]-[0-9][A-Za-z0-9-]{20,}",
    r"hooks\.slack\.com/services/[A-Za-z0-9/]{30,}",
    r"\b(?:npm|hf|gsk)_[A-Za-z0-9]{30,}",
    r"\bxai-[A-Za-z0-9]{40,}",
    r"pypi-AgE[\w-]{40,}",
    r"\bSG\.[\w-]{20,}\.[\w-]{40,}",
    r"\bdo[por]_v1_[a-f0-9]{64}",
];
/// A part of an address that is no placeholder such as `${PASSWORD}` or `<token>`.
const LITERAL: &str = r"[\w.~%!*+=-]";

pub(super) struct Shaped {
    pub range: Range<usize>,
    pub kind: &'static str,
    /// False for forms that samples and tests often have too.
    pub certain: bool,
}

pub(super) fn find(text: &str) -> Vec<Shaped> {
    static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            format!("(?<token>{})", TOKENS.join("|")),
            r"PRIVATE KEY(?: BLOCK)?-----(?<key>(?:[A-Za-z0-9+/=\s]|\\[nr])+)".into(),
            format!("://{LITERAL}*:(?<password>{LITERAL}{{8,}})@"),
            format!("://(?<login>{LITERAL}{{20,}})(?::{LITERAL}{{0,7}})?@"),
            format!(r"[?&][\w-]*(?i:token|key|secret|sig|signature)=(?<query>{LITERAL}{{12,}})"),
            r"\b(?<jwt>eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,})".into(),
        ];
        text::pattern(&format!("(?-u){}", forms.join("|")))
    });
    static KEY_LINE: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"(?:\\[nr])*([A-Za-z0-9+/=]{16,})"));
    let mut found = Vec::new();
    for groups in SHAPES.captures_iter(text) {
        if let Some(body) = groups.name("key") {
            let lines = KEY_LINE.captures_iter(body.as_str()).filter_map(|it| it.get(1));
            let ranges = lines.map(|line| body.start() + line.start()..body.start() + line.end());
            found.extend(ranges.map(|range| Shaped { range, kind: "key", certain: true }));
        }
        for kind in ["token", "password", "login", "query", "jwt"] {
            let Some(value) = groups.name(kind).filter(|it| !is_placeholder(it.as_str())) else {
                continue;
            };
            let certain = matches!(kind, "token" | "password");
            found.push(Shaped { range: value.range(), kind, certain });
        }
    }
    found
}

fn is_placeholder(value: &str) -> bool {
    let value = value.to_lowercase();
    value.contains("example") || value.contains("xxxxxxxx")
}
