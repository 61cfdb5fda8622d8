//! Blind judges. Each works in a folder that holds only its evidence, and is told the statement
//! and the rubric: nothing of who built it, how, or when.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use donewhen_shared::brief::{Check, Definition, Standard};
use donewhen_shared::pixels;
use donewhen_shared::record::{CAPTURED_FILES, CAPTURED_OUTPUT, Event, Judgement, Status};
use donewhen_shared::role::Role;
use donewhen_shared::{Result, files, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::pictures::extension;
use super::reply::{cleaned, text_or_null};
use super::{parallel, prompts};
use crate::run::{Recorder, RunAgents, RunContext};
use donewhen_shared::agent::{self, AgentTask, Asked};

const MOST_AT_ONCE: usize = 4;
const ROOM_FOR_TEXT: usize = 60_000;
/// Two orders that differ by this much say more about the judge than about the work.
const WIDE_DISAGREEMENT: f64 = 3.0;

#[derive(Deserialize, JsonSchema)]
struct Score {
    #[serde(default, deserialize_with = "text_or_null")]
    evidence: String,
    // Null is an answer; leaving it out is not.
    #[serde(deserialize_with = "Option::deserialize")]
    score: Option<f64>,
    #[serde(default, deserialize_with = "text_or_null")]
    gap: String,
}

#[derive(Deserialize, JsonSchema)]
struct Scores {
    #[serde(default, deserialize_with = "text_or_null")]
    evidence: String,
    a: f64,
    b: f64,
    #[serde(default, deserialize_with = "text_or_null")]
    gap_a: String,
    #[serde(default, deserialize_with = "text_or_null")]
    gap_b: String,
}

/// A file in a judge's folder, with a word on what it is.
struct EvidenceFile {
    name: String,
    about: String,
    bytes: Vec<u8>,
}

struct Judging<'a> {
    context: &'a RunContext,
    recorder: &'a Recorder,
    agents: &'a RunAgents<'a>,
    round: u32,
    definition: &'a Definition,
}

pub fn judge(
    context: &RunContext,
    recorder: &Recorder,
    agents: &RunAgents,
    round: u32,
) -> Result<()> {
    let state = recorder.state();
    let pending = context.brief().definitions.iter().filter_map(|definition| {
        let verdict = state.rounds[round as usize].verdict(&definition.id)?;
        Some((
            definition,
            verdict.capture.clone().filter(|_| verdict.needs_judge())?,
            verdict.measured(),
        ))
    });
    let queue = Mutex::new(pending);
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    parallel::for_each(vec![(); MOST_AT_ONCE], |()| {
        while let Some((definition, capture, measured)) = next() {
            let judgement = Judging { context, recorder, agents, round, definition }
                .judge(&capture, measured)?;
            if let Some(doubt) = &judgement.doubt {
                recorder.notice(&format!("{}: {doubt}", definition.id))?;
            }
            recorder.record(Event::Judged { id: definition.id.clone(), capture, judgement })?;
        }
        Ok(())
    })
}

impl Judging<'_> {
    fn judge(&self, capture: &str, measured: &str) -> Result<Judgement> {
        let mut evidence = self.recorder.read_folder(capture)?;
        let printed = evidence.remove(CAPTURED_OUTPUT).filter(|it| !it.trim_ascii().is_empty());
        let several = evidence.len() > 1;
        let files =
            evidence.into_iter().map(|(name, bytes)| (name.replacen(CAPTURED_FILES, "", 1), bytes));
        let input =
            |path: &str| self.context.bundle().inputs.get(path).cloned().unwrap_or_default();
        match &self.definition.check {
            Check::Judged { standard: Standard::Reference(path), .. } => {
                self.compare(path, &input(path), files.collect(), printed)
            }
            check => {
                // A name could sway the judge, so it is given only to tell several apart.
                let about =
                    |name| if several { format!("saved as {name}") } else { "a file".into() };
                let files =
                    files.map(|(name, bytes)| (extension(&name, &bytes), about(name), bytes));
                let printed = printed.map(|bytes| (".txt".into(), "printed output".into(), bytes));
                let lettered =
                    ('A'..).zip(files.chain(printed)).map(|(letter, (ending, about, bytes))| {
                        EvidenceFile { name: format!("{letter}{ending}"), about, bytes }
                    });
                let target = check.target().map(|path| EvidenceFile {
                    name: format!("target{}", extension(path, &input(path))),
                    about: "the target: score the evidence for likeness to this".into(),
                    bytes: input(path),
                });
                let measured = (!measured.is_empty()).then(|| EvidenceFile {
                    name: "measurements.txt".into(),
                    about: "what code measured, pixel by pixel".into(),
                    bytes: measured.into(),
                });
                self.score(&lettered.chain(target).chain(measured).collect::<Vec<_>>())
            }
        }
    }

    fn score(&self, evidence_files: &[EvidenceFile]) -> Result<Judgement> {
        let fault = |reply: &Score| reply.score.and_then(out_of_range);
        let reply = match self.ask(Role::Judge, evidence_files, fault)? {
            Asked::Valid(reply) => reply,
            other => return Ok(no_verdict(&other)),
        };
        Ok(match reply.score {
            // A bare number gives the builder nothing to work on.
            Some(score) if reply.gap.trim().is_empty() && !self.definition.hidden => {
                self.scored(score, &reply.evidence, &reply.evidence)
            }
            Some(score) => self.scored(score, &reply.evidence, &reply.gap),
            None => Judgement {
                answered: true,
                evidence: cleaned(&reply.evidence),
                ..unanswered(&format!("The evidence cannot tell. {}", cleaned(&reply.gap)))
            },
        })
    }

    /// Both sides get the same kind of name and the same encoding, and each goes first once.
    fn compare(
        &self,
        path: &str,
        reference: &[u8],
        files: BTreeMap<String, Vec<u8>>,
        printed: Option<Vec<u8>>,
    ) -> Result<Judgement> {
        let images = pixels::is_image(reference);
        let mut alike: Vec<_> =
            files.into_iter().filter(|(_, it)| pixels::is_image(it) == images).collect();
        alike.sort_by_key(|(name, _)| {
            let (name, path) = (Path::new(name), Path::new(path));
            (name.file_stem() != path.file_stem(), name.extension() != path.extension())
        });
        let build =
            alike.into_iter().next().map(|(_, bytes)| bytes).or(printed.filter(|_| !images));
        let neutral = |bytes: &[u8]| match as_text(bytes) {
            _ if images => pixels::plain_png(bytes).ok(),
            Some(text) => Some(format!("{}\n", text.trim_end()).into_bytes()),
            None => Some(bytes.to_vec()),
        };
        let Some((build, reference)) = build.and_then(|it| neutral(&it)).zip(neutral(reference))
        else {
            let kind = if images { "readable image" } else { "text" };
            let gap = format!("The capture left no {kind} to set beside the reference.");
            return Ok(Judgement { answered: true, gap, ..Judgement::default() });
        };
        let ending = extension(path, &reference);
        let mut orders = Vec::new();
        for (build_first, sides) in [(true, [&build, &reference]), (false, [&reference, &build])] {
            let evidence_file = |(letter, bytes): (char, &Vec<u8>)| EvidenceFile {
                name: format!("{letter}{ending}"),
                about: format!("piece {letter}"),
                bytes: bytes.clone(),
            };
            let evidence_files: Vec<_> = ('A'..).zip(sides).map(evidence_file).collect();
            let fault = |reply: &Scores| out_of_range(reply.a).or(out_of_range(reply.b));
            let reply = match self.ask(Role::Comparer, &evidence_files, fault)? {
                Asked::Valid(reply) => reply,
                other => return Ok(no_verdict(&other)),
            };
            orders.push(if build_first {
                (reply.a, reply.b, reply.evidence, reply.gap_a)
            } else {
                (reply.b, reply.a, reply.evidence, reply.gap_b)
            });
        }
        let scores: Vec<_> =
            orders.iter().map(|(build, reference, ..)| (*build, *reference)).collect();
        let (score, _, evidence, gap) = &orders[usize::from(scores[1].0 < scores[0].0)];
        let doubt = doubt(scores[0], scores[1], self.definition.bar);
        Ok(Judgement { orders: scores, doubt, ..self.scored(*score, evidence, gap) })
    }

    fn scored(&self, score: f64, evidence: &str, gap: &str) -> Judgement {
        let (bar, gap) = (self.definition.bar, cleaned(gap));
        Judgement {
            status: if score >= bar { Status::Pass } else { Status::Fail },
            answered: true,
            score: Some(score),
            evidence: cleaned(evidence),
            gap: format!("{gap} (scored {score}, needs {bar})").trim_start().to_owned(),
            ..Judgement::default()
        }
    }

    fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        role: Role,
        evidence_files: &[EvidenceFile],
        fault: impl Fn(&T) -> Option<String>,
    ) -> Result<Asked<T>> {
        let folder = files::temporary_folder()?;
        let (mut shown, mut attachments) = (Vec::new(), Vec::new());
        for EvidenceFile { name, about, bytes } in evidence_files {
            files::write(&folder.path().join(name), bytes)?;
            let text =
                as_text(bytes).map(|it| text::clip(&it, ROOM_FOR_TEXT / evidence_files.len()));
            attachments.extend(text.is_none().then(|| name.clone()));
            shown.push(prompts::Evidence { name, about, text });
        }
        let prompt = prompts::judge(self.recorder, role, self.definition, &shown)?;
        let task = AgentTask {
            round: self.round,
            definitions: vec![self.definition.id.clone()],
            attachments,
            ..AgentTask::new(role, folder.path(), self.context.repo.env.clone(), prompt)
        };
        agent::ask(self.agents, &task, fault)
    }
}

/// Each order is the build's score, then the reference's.
fn doubt(first: (f64, f64), second: (f64, f64), bar: f64) -> Option<String> {
    if (first.0 - second.0).abs().max((first.1 - second.1).abs()) >= WIDE_DISAGREEMENT {
        Some(format!(
            "the two orders disagree widely (build {} and {}, reference {} and {}), so the judge \
             is at fault rather than the build",
            first.0, second.0, first.1, second.1
        ))
    } else {
        let lowest = first.1.min(second.1);
        (lowest < bar).then(|| {
            format!(
                "the reference itself scores {lowest}, under the bar of {bar}, so the bar or the \
                 judge is at fault"
            )
        })
    }
}

fn out_of_range(score: f64) -> Option<String> {
    (!(0.0..=10.0).contains(&score)).then(|| format!("the score {score} is not from 0 to 10"))
}

fn no_verdict<T>(asked: &Asked<T>) -> Judgement {
    match asked {
        Asked::Halted => not_called(),
        _ => unanswered("The judge gave no usable verdict."),
    }
}

fn not_called() -> Judgement {
    unanswered("No judge gave a verdict, because the run is stopping.")
}

fn unanswered(gap: &str) -> Judgement {
    Judgement { status: Status::Unverified, gap: gap.trim_end().into(), ..Judgement::default() }
}

/// Without its encoding, line ends or colours, any of which could tell where it came from.
fn as_text(bytes: &[u8]) -> Option<String> {
    let text = text::decode_lossy(bytes);
    let binary = text.contains('\0') || text.starts_with("%PDF-");
    (!binary).then(|| text::printable(&text))
}
