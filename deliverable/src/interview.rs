//! The interview: one question at a time, until the interviewer or the user ends it.

use donewhen_shared::role::Role;
use donewhen_shared::{Error, Result};
use serde_json::json;

use crate::drafting::{Drafting, InterviewReply};
use crate::notes::{InterviewAnswer, Question, Splitting};

/// The interviewer is asked to stay within six. This ends one that will not stop.
const MOST_QUESTIONS: usize = 10;

pub fn run(drafting: &mut Drafting) -> Result<()> {
    while !drafting.notes.interview_over {
        step(drafting)?;
    }
    // The user may have ended the interview before the interviewer did.
    if drafting.notes.splitting == Splitting::Always && drafting.notes.milestones.is_empty() {
        let task = json!({"has_goal": true, "is_over": true, "splitting": Splitting::Always});
        let fault = |it: &Question| match it.milestones[..] {
            [] | [_] => Some("it has fewer than two milestones".into()),
            _ => it.fault(),
        };
        let reply = drafting.ask(Role::Interviewer, "Splitting the goal", task, fault)?;
        let reply = reply.map_err(|why| Error::failed(format!("the goal was not split: {why}")))?;
        drafting.notes.milestones = reply.milestones;
    }
    drafting.save_notes()
}

/// Asks the user one question, or ends the interview.
pub fn step(drafting: &mut Drafting) -> Result<()> {
    if drafting.notes.pending.is_none() {
        drafting.notes.pending = next_question(drafting)?;
        drafting.save_notes()?;
    }
    let Drafting { user, notes, .. } = drafting;
    let Some(question) = notes.pending.clone() else {
        notes.interview_over = true;
        return drafting.save_notes();
    };
    match user.answer(&question, notes)? {
        InterviewReply::Answer(words) => {
            notes.pending = None;
            notes.answers.push(InterviewAnswer { question, words, assumed: !user.is_attended() });
        }
        InterviewReply::Back if notes.answers.is_empty() => user.say("This is the first question."),
        InterviewReply::Back => notes.pending = notes.answers.pop().map(|it| it.question),
        InterviewReply::Enough if notes.has_goal() => notes.interview_over = true,
        InterviewReply::Enough => user.say("A goal is needed first."),
        InterviewReply::AskAgain => {}
    }
    drafting.save_notes()
}

fn next_question(drafting: &mut Drafting) -> Result<Option<Question>> {
    let (has_goal, asked) = (drafting.notes.has_goal(), drafting.notes.answers.len());
    let splitting = drafting.notes.splitting;
    let label = match (has_goal, asked) {
        (_, MOST_QUESTIONS..) => return Ok(None),
        (false, _) => "Looking at the project",
        (true, 0) => "Looking for what is unclear",
        (true, _) => "Thinking",
    };
    let task =
        json!({"has_goal": has_goal, "is_over": false, "asked": asked, "splitting": splitting});
    let reply = drafting.ask(Role::Interviewer, label, task, Question::fault)?;
    if let Err(why) = &reply {
        drafting.user.warn(&format!("The interviewer's reply was of no use ({why})."));
    }
    if let Ok(Question { done: true, milestones, .. }) = &reply
        && splitting != Splitting::Never
        && milestones.len() > 1
    {
        drafting.notes.milestones = milestones.clone();
    }
    let is_new = |words| drafting.notes.answers.iter().all(|it| it.question.question != words);
    let question = reply.ok().filter(|it| !it.done && is_new(it.question.clone()));
    let ask_for_goal = Question { question: "What do you want done?".into(), ..<_>::default() };
    Ok(question.or((!has_goal).then_some(ask_for_goal)))
}
