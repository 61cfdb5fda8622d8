//! For each definition: what was asked, what its check showed, and what the judges said.

use std::cell::Cell;

use base64::Engine;
use donewhen_shared::brief::{Bundle, Check, Definition};
use donewhen_shared::record::{
    CAPTURED_FILES, DefinitionSummary, Judgement, Record, Summary, Verdict,
};
use donewhen_shared::{Result, text};
use maud::{Markup, html};

use super::cells::{line, tone};
use crate::view::wording::time;

const LONGEST_TEXT: usize = 12_000;
/// For the whole page.
const MOST_IMAGE_BYTES: usize = 30 << 20;
const IMAGE_TYPES: [(&[u8], &str); 3] =
    [(b"\x89PNG\r\n\x1a\n", "png"), (b"\xFF\xD8\xFF", "jpeg"), (b"GIF8", "gif")];

struct EvidenceSection<'a> {
    record: &'a Record,
    bundle: Bundle,
    image_bytes_left: Cell<usize>,
}

pub fn section(record: &Record, summary: &Summary) -> Result<Markup> {
    let image_bytes_left = Cell::new(MOST_IMAGE_BYTES);
    let evidence = EvidenceSection { record, bundle: record.bundle()?, image_bytes_left };
    let definitions = &evidence.bundle.brief.definitions;
    Ok(html! {
        section #evidence {
            h2 { "Evidence" }
            @for (definition, result) in definitions.iter().zip(&summary.definitions) {
                (evidence.article(definition, result)?)
            }
        }
    })
}

impl EvidenceSection<'_> {
    fn article(&self, definition: &Definition, result: &DefinitionSummary) -> Result<Markup> {
        let (state, id) = (&self.record.state, &definition.id);
        let (round, gap) = (state.result(), result.gap.as_deref().unwrap_or_default());
        let verdict = round.verdict(id);
        let judgement = verdict.and_then(|it| state.judgements.get(it.capture.as_ref()?));
        let ruling = round.gate.as_ref().and_then(|gate| gate.rulings.get(id));
        let output = verdict.and_then(|it| it.output.as_ref()).map(|path| self.record.text(path));
        let output = output.transpose()?.flatten().filter(|it| !gap.contains(it.trim()));
        let before = state.baseline().verdict(id).filter(|it| round.number > 0 && !it.passes());
        Ok(html! {
            article id=(id) {
                h3 {
                    span .tag .(tone(result.state)) { (result.state) } " "
                    (line(id)) " " span dir="auto" { (line(&definition.title)) }
                }
                p .quiet { (check_facts(definition, verdict)) }
                @if !definition.statement.trim().is_empty() {
                    p .prose dir="auto" { (block(&definition.statement)) }
                }
                @if !gap.trim().is_empty() { pre .gap { (block(gap)) } }
                @if let Some(verdict) = verdict { (self.figures(definition, verdict)?) }
                @if let Some(output) = output { pre { (block(&output)) } }
                @if let Some(judgement) = judgement { (judged(judgement)) }
                @if let Some(ruling) = ruling.filter(|it| !it.evidence.is_empty()) {
                    p { b { "The gate saw: " } (line(&ruling.evidence)) }
                }
                (folded("The check", &source(definition)))
                @if let Some(before) = before { (folded("Before the run", &before.gap)) }
            }
        })
    }

    /// The capture, what it is compared with, and where they differ.
    fn figures(&self, definition: &Definition, verdict: &Verdict) -> Result<Markup> {
        let mut figures = Vec::new();
        if let Some(folder) = &verdict.capture {
            let files = self.record.folder(&format!("{folder}/{CAPTURED_FILES}"))?;
            figures.extend(files.into_iter().map(|(name, it)| (format!("Capture: {name}"), it)));
        }
        if let Some(path) = definition.check.compared_with() {
            let what = if definition.check.target().is_some() { "Target" } else { "Reference" };
            let bytes = self.bundle.inputs.get(path).cloned();
            let name = path.rsplit('/').next().unwrap_or(path);
            figures.extend(bytes.map(|bytes| (format!("{what}: {name}"), bytes)));
        }
        if let Some(path) = &verdict.diff_image {
            figures.extend(self.record.file(path)?.map(|it| ("Differences, in red".into(), it)));
        }
        Ok(html! {
            @if !figures.is_empty() {
                div .exhibits {
                    @for (caption, bytes) in &figures {
                        figure { figcaption { (line(caption)) } (self.file(caption, bytes)) }
                    }
                }
            }
        })
    }

    /// A file's bytes decide how it is shown, never its name. SVG and HTML are shown as text.
    fn file(&self, caption: &str, bytes: &[u8]) -> Markup {
        let kind = IMAGE_TYPES.iter().find(|(magic, _)| bytes.starts_with(magic));
        match (kind, text::decode(bytes)) {
            (Some((_, kind)), _) if bytes.len() <= self.image_bytes_left.get() => {
                self.image_bytes_left.update(|left| left - bytes.len());
                let data = base64::engine::general_purpose::STANDARD.encode(bytes);
                html! { img alt=(line(caption)) src={ "data:image/" (kind) ";base64," (data) }; }
            }
            (None, Ok(words)) if !words.contains('\0') => html! { pre { (block(&words)) } },
            _ => {
                html! { p .quiet { (bytes.len()) " bytes, not shown here; the run branch has it." } }
            }
        }
    }
}

/// The kind of check, its number of tests, and its time.
fn check_facts(definition: &Definition, verdict: Option<&Verdict>) -> String {
    let kind = match &definition.check {
        Check::Shell { .. } => "Hard check: a command".into(),
        Check::Document { path, .. } => format!("Hard check: rules for {}", line(path)),
        Check::Pixels { .. } => "Hard check: pixels against a target".into(),
        Check::Judged { .. } => format!("Judged by a model, against a bar of {}", definition.bar),
    };
    let tests = verdict.and_then(|it| it.tests).map(|count| text::count(count as usize, "test"));
    let took = verdict.map_or("not run yet".into(), |it| time(it.took_ms));
    let hidden = definition.hidden.then(|| "hidden from builders".into());
    [Some(kind), tests, Some(took), hidden].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn judged(judgement: &Judgement) -> Markup {
    html! {
        p {
            b {
                "The judge"
                @if let Some(score) = judgement.score { " gave " (score) " of 10" } ": "
            }
            (line(&judgement.evidence))
            @for (build, reference) in &judgement.orders {
                " " span .tag { (build) " to the reference's " (reference) }
            }
        }
        @if let Some(doubt) = &judgement.doubt { p .doubt { (line(doubt)) } }
    }
}

/// The check as the brief has it.
fn source(definition: &Definition) -> String {
    let check = match &definition.check {
        Check::Judged { capture, .. } | Check::Pixels { capture, .. } => capture.lines(),
        Check::Document { rules, .. } => rules.iter().map(|rule| format!("{rule}\n")).collect(),
        Check::Shell { script } => script.clone(),
    };
    let rubric = definition.rubric.as_ref().map(|rubric| format!("\n\nRubric: {rubric}"));
    check + &rubric.unwrap_or_default()
}

fn folded(title: &str, words: &str) -> Markup {
    html! { details { summary { (title) } pre { (block(words)) } } }
}

fn block(words: &str) -> String {
    text::printable(&text::clip(words.trim_end().trim_start_matches('\n'), LONGEST_TEXT))
}
