//! Finds dates in prose, however they are spelt.

use std::sync::LazyLock;

use regex::Regex;

use crate::text;

/// English, French, German, Spanish, Italian, Portuguese and Dutch.
const MONTHS: [&str; 12] = [
    "january jan janvier janv januar enero gennaio janeiro januari",
    "february feb février fevrier févr februar febrero febbraio fevereiro februari",
    "march mar mars märz marzo março maart",
    "april apr avril avr abril aprile",
    "may mai mayo maggio maio mei",
    "june jun juin juni junio giugno junho",
    "july jul juillet juil juli julio luglio julho",
    "august aug août aout agosto augustus",
    "september sep sept septembre septiembre settembre setembro",
    "october oct octobre oktober octubre ottobre outubro",
    "november nov novembre noviembre novembro",
    "december dec décembre decembre déc dezember diciembre dicembre dezembro",
];

#[derive(Debug, Clone, Copy)]
struct PartialDate {
    year: Option<u32>,
    month: u32,
    day: Option<u32>,
}

/// A date as it was written, and each date that it can mean.
pub struct DateMention {
    pub text: String,
    readings: Vec<PartialDate>,
}

impl DateMention {
    /// Whether `source` gives this date. It may leave the year to its context, but not the day.
    pub fn follows_from(&self, source: &Self) -> bool {
        let follows = |ours: &PartialDate, theirs: &PartialDate| {
            ours.month == theirs.month
                && (ours.day.is_none() || ours.day == theirs.day)
                && ours.year.zip(theirs.year).is_none_or(|(a, b)| a == b)
        };
        self.readings.iter().any(|ours| source.readings.iter().any(|theirs| follows(ours, theirs)))
    }
}

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let month = MONTHS.join(" ").replace(' ', "|");
    let (gap, ordinal) = (r"(?:[ \t\u{a0}]+\n?|\n)[ \t]*", "(?:st|nd|rd|th|er|º)?");
    let (day, year) = ("[0-9]{1,2}", "(?:19|2[01])[0-9]{2}");
    let forms = [
        format!("(?<y1>{year})(?:[-/.]|年)(?<m1>{day})(?:[-/.]|月)(?<d1>{day})(?:T[0-9]+)?"),
        format!("(?<either>{day})[-/.](?<or>{day})[-/.](?<y2>{year})"),
        format!(
            r"(?<d3>{day}){ordinal}(?:\.?{gap}|-)(?:of |de )?(?<m3>{month})(?:(?:\.?,?{gap}|-)(?:de )?(?<y3>{year}))?"
        ),
        format!(r"(?<m4>{month}),?{gap}(?:of |de )?(?<y4>{year})"),
        format!(r"(?<m5>{month})\.?{gap}(?<d5>{day}){ordinal}(?:,?{gap}(?<y5>{year}))?"),
    ];
    text::pattern(&format!(r"(?i)(?-u:\b)(?:{})(?-u:\b)", forms.join("|")))
});

pub fn find(text: &str) -> Vec<DateMention> {
    let mut mentions = Vec::new();
    let mut from = 0;
    while let Some(found) = DATE.captures_at(text, from) {
        let whole = found.get_match();
        let part = |names: &[&str]| names.iter().find_map(|name| Some(found.name(name)?.as_str()));
        let number = |names: &[&str]| part(names).and_then(|digits| digits.parse::<u32>().ok());
        let year = number(&["y1", "y2", "y3", "y4", "y5"]);
        let name = part(&["m3", "m4", "m5"]).unwrap_or_default();
        let lower = name.to_lowercase();
        let named = MONTHS.iter().zip(1..).find(|(all, _)| all.split(' ').any(|it| it == lower));
        let mut pairs =
            vec![(named.map(|it| it.1).or(number(&["m1"])), number(&["d1", "d3", "d5"]))];
        let (either, or) = (number(&["either"]), number(&["or"]));
        pairs.extend([(either, or), (or, either)]);
        let readings: Vec<PartialDate> = (pairs.into_iter())
            .filter_map(|(month, day)| Some(PartialDate { year, month: month?, day }))
            .filter(|it| (1..=12).contains(&it.month) && (1..=31).contains(&it.day.unwrap_or(1)))
            .collect();
        // "3 may fail" is no date, and in "1. March 5" the date starts at the month.
        let is_verb = year.is_none() && matches!(name, "may" | "march" | "mar");
        let month_leads = year.is_none()
            && found.name("m3").is_some_and(|month| {
                let rest = text[month.end()..].strip_prefix(' ').unwrap_or_default();
                let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
                (1..=2).contains(&digits) && !rest[digits..].starts_with([':', 'h'])
            });
        from = found.name("m3").filter(|_| month_leads).map_or(whole.end(), |month| month.start());
        if !readings.is_empty() && !is_verb && !month_leads {
            mentions.push(DateMention { text: text::one_line(whole.as_str(), 60), readings });
        }
    }
    mentions
}
