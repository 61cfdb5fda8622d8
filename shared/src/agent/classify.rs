//! Finds the kind of a failure from an outside program's error message or HTTP status. Replies are
//! never read here, because a reply may well talk about rate limits.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use regex::Regex;

use crate::record::Failure;
use crate::record::FailureKind::{self, *};
use crate::text;

const OVERFLOW: &[&str] = &[
    "(prompt|input) is too long",
    "maximum (context|prompt) length",
    "context[ _](length|size|window)[ _](has been )?exceeded",
    "exceeds? the (available |model's )?context",
    "exceed_context_size",
    "out of room in the model",
    "exceeds the maximum (number of tokens|length)",
    "request[ _](entity )?too[ _]large",
    "reduce the length of the messages",
];
const CREDIT: &[&str] = &[
    "credit[ _]balance",
    "spend_limit_(exceeded|reached)|organization_usage_limit_exceeded",
    "reached your (specified )?(workspace )?api usage limits",
    "insufficient[ _](quota|credit|funds|balance)",
    "(out of|no|not enough) credits?",
    "check your plan and billing",
    "payment required|payment is past due|billing[ _](not[ _]active|hard[ _]limit)",
    "billing_error",
];
const LIMIT: &[&str] = &[
    "(usage|rate|session|weekly|daily)[ _-]?limit",
    "(hit|reached) your (\\w+ )?limit",
    "too many requests",
    "daily quota|quota (exceeded|exhausted)|resource_exhausted",
    "(status|error|http|code|rejected)[[:punct:] ]{1,3}429\\b",
];
const LOGIN: &[&str] = &[
    "not (logged|signed) in|not authenticated|unauthori[sz]ed",
    "(invalid|incorrect|missing|no)[ _](x-)?api[ _-]key|api key (is )?not valid",
    "authentication[ _](failed|error|required)|failed to authenticate",
    "(login|session|token|credentials?) (has |have |is )?(expired|been revoked)",
    "please (run /?)?(log|sign) ?in|(log|sign) ?in (again|required)",
    "missing environment variable|set an auth method",
    "(organi[sz]ation|account|workspace|key) (has been |is |was )?(disabled|deactivated|suspended|on hold)",
    "(disabled|deactivated)[ _](organi[sz]ation|workspace)|(account_deactivated|_on_hold)\\b",
    "organi[sz]ation (has disabled|does not have access)|not allowed for this organi[sz]ation",
    "IneligibleTier|(not eligible|no longer supported) for gemini|antigravity\\.google",
    "(status|error|http|code)[[:punct:] ]{1,3}401\\b",
];
const REJECTED: &[&str] = &[
    "model[ _]?not[ _]?found|unknown model|issue with the selected model",
    "model [!-~]+ (does not exist|not found|is not supported)",
    "(unknown|unrecognized) (option|argument)|unexpected argument",
    "cannot be used with",
    "requires moderation|input was flagged",
    "(status|http|api error)[[:punct:] ]{1,3}40[034]\\b",
    // npm leaves a stub in place of a program whose install script it did not run.
    "install\\.cjs|postinstall\\.mjs|exec format error",
];

fn pattern(source: &str) -> Regex {
    text::pattern(&format!("(?i-u){source}"))
}

/// In order: the first that matches wins.
static PATTERNS: LazyLock<[(FailureKind, Regex); 5]> = LazyLock::new(|| {
    [(Overflow, OVERFLOW), (Credit, CREDIT), (Limit, LIMIT), (Login, LOGIN), (Rejected, REJECTED)]
        .map(|(cause, phrases)| (cause, pattern(&phrases.join("|"))))
});

/// A failure known by its message alone.
pub fn from_message(message: &str) -> Failure {
    from_message_at(message, Timestamp::now(), &TimeZone::system())
}

fn from_message_at(message: &str, now: Timestamp, zone: &TimeZone) -> Failure {
    static NO_QUOTA: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"quota exceeded for [!-~ ]*limit: 0([,\s]|$)"));
    // Google names a time to retry even here, where no wait will help.
    if NO_QUOTA.is_match(message) {
        let hint =
            "the plan has no quota for this model: turn on billing, or choose another --model";
        return Failure::new(Credit, message).hint(hint);
    }
    let cause = PATTERNS.iter().find(|(_, regex)| regex.is_match(message)).map(|it| it.0);
    let resets_at = reset_time(message, now, zone);
    match cause.unwrap_or(Transient) {
        // Google's message for a per-minute limit reads like others' for an empty account.
        Credit if resets_at.is_none() => Failure::new(Credit, message),
        Credit | Limit => Failure { resets_at, ..Failure::new(Limit, message) },
        cause => Failure::new(cause, message),
    }
}

/// A failure known by its HTTP status. `details` is the whole body, which holds the error's code.
pub fn from_status(status: u16, message: &str, details: &str, retry_after: &str) -> Failure {
    let by_message = from_message(&format!("{message} {}", text::clip(details, 4000)));
    let cause = match (status, by_message.cause) {
        (401, _) => Login,
        // OpenRouter sends this for too many concurrent requests.
        (402, _) if !retry_after.is_empty() => Limit,
        (402, _) | (_, Credit) => Credit,
        // More tokens than a whole minute allows, so no wait would help.
        (429, Overflow) if message.starts_with("Request too large") => Overflow,
        (429, _) => Limit,
        (413, _) | (_, Overflow) => Overflow,
        (408 | 409 | 425 | 498.., _) => Transient,
        (403, Transient) => Login,
        (_, Transient) => Rejected,
        (_, cause) => cause,
    };
    let by_header = (text::parse_duration(&format!("{retry_after}s")))
        .and_then(|wait| Timestamp::now().checked_add(wait).ok())
        .or_else(|| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(retry_after).ok());
    let resets_at = by_header.or(by_message.resets_at).filter(|_| cause == Limit);
    Failure {
        resets_at,
        hint: by_message.hint,
        ..Failure::new(cause, &format!("HTTP {status}: {message}"))
    }
}

/// A failure known only by its exit code and stderr. The end of stderr is what counts: before it
/// there may be a whole transcript.
pub fn from_exit(code: i32, stderr: &str) -> Failure {
    let is_informative = |line: &&str| !line.trim().is_empty() && !line.starts_with("    at ");
    let mut last: Vec<_> = stderr.lines().rev().filter(is_informative).take(5).collect();
    last.reverse();
    let tail = last.join("\n");
    let end = &tail[tail.ceil_char_boundary(tail.len().saturating_sub(450))..];
    let colon = if tail.is_empty() { "" } else { ": " };
    let message = text::one_line(&format!("exit {code}{colon}{end}"), 500);
    Failure { message, ..from_message(&text::clip(&tail, 8000)) }
}

fn reset_time(message: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    const LEAD: &str = r"(?:reset\w*|retry|again|until|wait)\b";
    static WAIT: LazyLock<Regex> = LazyLock::new(|| {
        let unit = "milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d";
        pattern(&format!(r"{LEAD}[ -](?:in|after|for)?:? ?((?:\d+(?:\.\d+)? ?(?:{unit}) ?)+)"))
    });
    static SECONDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"retry[ _-]after[[:punct:] ]{1,3}(\d{1,6})\b"));
    static EXACT: LazyLock<Regex> = LazyLock::new(|| {
        let date = r"\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-]\d\d:?\d\d)";
        pattern(&format!(
            r"(?:{LEAD}[[:punct:] ]*(?:at|on|after)?[[:punct:] ]*|\|)(\d{{10}}\b|{date})"
        ))
    });
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        let day = r"(?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)[a-z]*,? (?:\d{4},? )?(?:at )?)?";
        let time = r"(?<hour>\d\d?)(?::(?<minute>\d\d))? ?(?<half>[ap]m)?";
        pattern(&format!(r"{LEAD} (?:at |on )?{day}{time}(?: ?\(?(?<zone>UTC|\w+/[\w/+-]+))?"))
    });
    if let Some(found) = EXACT.captures(message) {
        let epoch = found[1].parse().ok().and_then(|it| Timestamp::from_second(it).ok());
        return epoch.or_else(|| found[1].parse().ok());
    }
    let with_unit = WAIT.captures(message).and_then(|found| text::parse_duration(&found[1]));
    let bare = || Some(Duration::from_secs(SECONDS.captures(message)?[1].parse().ok()?));
    match with_unit.or_else(bare) {
        Some(wait) => now.checked_add(wait).ok(),
        None => next_clock_time(&CLOCK.captures(message)?, now, zone),
    }
}

fn next_clock_time(time: &regex::Captures, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let part = |name| time.name(name).map(|it| it.as_str());
    let number = |name| part(name)?.parse::<i8>().ok();
    let hour = match part("half").map(|half| half.eq_ignore_ascii_case("pm")) {
        Some(afternoon) => number("hour")? % 12 + if afternoon { 12 } else { 0 },
        None => number("minute").and(number("hour"))?,
    };
    let zone = part("zone").map_or(Ok(zone.clone()), TimeZone::get).ok()?;
    let today = zone.to_datetime(now).date();
    let is_the_day = |date: &jiff::civil::Date| {
        part("month").is_none_or(|month| {
            date.strftime("%b").to_string().eq_ignore_ascii_case(month)
                && number("day") == Some(date.day())
        })
    };
    let time = jiff::civil::Time::new(hour, number("minute").unwrap_or(0), 0, 0).ok()?;
    // A time that has only just gone by was rounded down, and does not mean tomorrow.
    let earliest = now.checked_sub(10.minutes()).ok()?;
    (today.series(1.day()).take(40).filter(is_the_day))
        .filter_map(|date| zone.to_timestamp(date.to_datetime(time)).ok())
        .find(|moment| *moment > earliest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_messages_have_their_cause() {
        for (message, cause) in [
            ("Error: usage limit reached", Limit),
            ("429 Too Many Requests", Limit),
            ("You exceeded your current quota, check your plan and billing. Retry in 9s", Limit),
            ("You exceeded your current quota, check your plan and billing details", Credit),
            ("Credit balance is too low", Credit),
            ("Your login has expired", Login),
            ("Invalid API key · Please run /login", Login),
            ("Quota exceeded for metric: requests, limit: 0, model: m\nPlease retry in 9s", Credit),
            ("Quota exceeded for metric: requests, limit: 20, model: m\nPlease retry in 9s", Limit),
            ("This organization has been disabled.", Login),
            ("Your ANTHROPIC_API_KEY belongs to a disabled organization", Login),
            ("Your organization has disabled Claude subscription access", Login),
            ("This client is no longer supported for Gemini Code Assist for individuals", Login),
            ("unexpected status 403 Forbidden: unsupported country", Rejected),
            ("cd node_modules/opencode-ai && node postinstall.mjs", Rejected),
            ("prompt is too long: 9 tokens > 8 maximum", Overflow),
            ("error: unknown option '--fast'", Rejected),
            ("File \"agent.py\", line 429, in main", Transient),
            ("wrote 401 files, then crashed", Transient),
        ] {
            assert_eq!(from_message(message).cause, cause, "{message}");
        }
    }

    #[test]
    fn a_reset_time_is_read_in_any_usual_form() {
        let now: Timestamp = "2026-12-25T10:00:30Z".parse().unwrap();
        let zone = TimeZone::fixed(jiff::tz::offset(1));
        for (words, wanted) in [
            ("retry after 2s.", Some("2026-12-25T10:00:32Z")),
            ("Retry-After: 90", Some("2026-12-25T10:02:00Z")),
            ("try again in 1m30s", Some("2026-12-25T10:02:00Z")),
            ("resets in 2 hours 5 minutes", Some("2026-12-25T12:05:30Z")),
            ("reached|1798200000", Some("2026-12-25T12:00:00Z")),
            ("resets at 2026-12-26T01:00:00+01:00", Some("2026-12-26T00:00:00Z")),
            ("resets 6:04am (UTC)", Some("2026-12-26T06:04:00Z")),
            ("resets 12pm", Some("2026-12-25T11:00:00Z")),
            ("try again at 11:00 AM.", Some("2026-12-25T10:00:00Z")),
            ("resets at 17:45", Some("2026-12-25T16:45:00Z")),
            ("try again at Jan 2nd, 2027 6:07 PM.", Some("2027-01-02T17:07:00Z")),
            ("retry 3 of 5", None),
            ("resets at 99:99", None),
            ("try again later", None),
        ] {
            let found = from_message_at(&format!("usage limit {words}"), now, &zone).resets_at;
            assert_eq!(found.map(|it| it.to_string()).as_deref(), wanted, "{words}");
        }
    }

    #[test]
    fn only_the_end_of_stderr_counts() {
        let failure = from_exit(1, "adding a rate limit\n1\n2\n3\n4\nkilled\n");
        assert_eq!(failure, Failure::new(Transient, "exit 1: 1 2 3 4 killed"));
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded::config(256))]

        #[test]
        fn any_error_gives_one_short_line(
            stderr in r"(usage limit |resets |try again in |retry-after: |Feb |at |[0-9]{1,20}|:|\.|pm|d|h| \(UTC\)|\||é|\n|\x1b){0,30}",
            status in 100..600u16,
        ) {
            for failure in [from_exit(1, &stderr), from_status(status, &stderr, "", &stderr)] {
                assert!(failure.message.len() <= 500 && !failure.message.contains(char::is_control));
            }
        }
    }
}
