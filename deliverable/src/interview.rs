//! The interview: one question at a time, until the interviewer or the user ends it.

use donewhen_shared::Result;
use donewhen_shared::role::Role;
use serde_json::json;

use crate::drafting::{Drafting, InterviewReply};
use crate::notes::{InterviewAnswer, Question};

/// The interviewer is asked to stay within six. This ends one that will not stop.
const MOST_QUESTIONS: usize = 10;

pub fn run(drafting: &mut Drafting) -> Result<()> {
    while !drafting.notes.interview_over {
        step(drafting)?;
    }
    Ok(())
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
    let label = match (has_goal, asked) {
        (_, MOST_QUESTIONS..) => return Ok(None),
        (false, _) => "Looking at the project",
        (true, 0) => "Looking for what is unclear",
        (true, _) => "Thinking",
    };
    let task = json!({"has_goal": has_goal, "asked": asked});
    let reply = drafting.ask(Role::Interviewer, label, task, Question::fault)?;
    if let Err(why) = &reply {
        drafting.user.warn(&format!("The interviewer's reply was of no use ({why})."));
    }
    let is_new = |words| drafting.notes.answers.iter().all(|it| it.question.question != words);
    let question = reply.ok().filter(|it| !it.done && is_new(it.question.clone()));
    let ask_for_goal = Question { question: "What do you want done?".into(), ..<_>::default() };
    Ok(question.or((!has_goal).then_some(ask_for_goal)))
}
