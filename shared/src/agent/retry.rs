//! The rules for a failed call: wait and call again, or give up for now. They do no I/O.

use std::time::Duration;

use jiff::Timestamp;

use super::call::Answer;
use crate::record::Failure;
use crate::record::FailureKind::*;
use crate::role::Role;
use crate::text;

/// A role that the run can do without must not hold it up all night.
const OPTIONAL_ATTEMPTS: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);
const LONGEST_OUTAGE: Duration = Duration::from_secs(6 * 3600);
/// No plan's limit lasts longer, so a later reset is a misreading.
const LONGEST_LIMIT: Duration = Duration::from_secs(8 * 24 * 3600);

/// The failures in a row of one call.
#[derive(Debug, Default)]
pub struct Streak {
    waits: u32,
    /// Those that were not limits.
    errors: u32,
    permanent: u32,
    outage: Duration,
}

#[derive(Debug, PartialEq)]
pub enum Retry {
    After(Duration),
    /// With what the user can do.
    Pause(&'static str),
}

pub struct RetryContext {
    pub first_delay: Duration,
    pub any_call_succeeded: bool,
    /// How long the failed call ran.
    pub took: Duration,
    pub now: Timestamp,
}

impl Streak {
    /// Whether to go on without this role.
    pub fn leaves_out(&self, role: Role) -> bool {
        let is_optional = matches!(
            role,
            Role::Simplifier | Role::CodeReviewer | Role::Explainer | Role::Shortcutter
        );
        is_optional && self.errors >= OPTIONAL_ATTEMPTS
    }

    pub fn after(&mut self, failure: &Failure, at: &RetryContext) -> Retry {
        let doubled = at.first_delay.saturating_mul(1 << self.waits.min(20));
        let back_off = doubled.min(LONGEST_WAIT.max(at.first_delay));
        let until_reset = (failure.resets_at)
            .and_then(|reset| Duration::try_from(reset.duration_since(at.now)).ok())
            .filter(|wait| *wait <= LONGEST_LIMIT);
        self.waits += 1;
        match (failure.cause, until_reset) {
            (Login, _) => return Retry::Pause("log in to the agent again, or fix its key"),
            (Credit, _) => return Retry::Pause("add credit to the agent's account"),
            // Our clock and theirs differ a little.
            (Limit, Some(wait)) => return Retry::After(wait + at.first_delay),
            (Limit, None) => {}
            (Overflow | Rejected, _) => {
                (self.errors, self.permanent) = (self.errors + 1, self.permanent + 1);
            }
            (Transient | Cancelled, _) => self.errors += 1,
        }
        self.outage += at.took + back_off;
        if self.permanent >= 2 && failure.cause == Overflow {
            Retry::Pause("choose a model with a larger context")
        } else if self.permanent >= 2 || (self.errors >= 2 && !at.any_call_succeeded) {
            Retry::Pause("check that the agent works by itself, and its settings here")
        } else if self.outage >= LONGEST_OUTAGE {
            Retry::Pause("calls have failed for six hours: check the network and the provider")
        } else {
            Retry::After(back_off.max(until_reset.unwrap_or_default()))
        }
    }
}

/// A builder that was refused tools, and gives no reason of its own, may have been unable to work.
pub fn denial(role: Role, answer: &Answer) -> Option<Failure> {
    let denied = role == Role::Builder && !answer.denied.is_empty();
    let message = format!("it was denied its tools: {}", text::list(&answer.denied, 3));
    (denied && !answer.reply.contains("IMPOSSIBLE")).then(|| Failure::new(Rejected, &message))
}

/// What to wait for when the fallback agent has failed as well. Whatever its failure, the main agent
/// will be back when its `limit` ends.
pub fn after_fallback(limit: Failure, fallback: Failure) -> Failure {
    match fallback.cause {
        Transient | Cancelled => fallback,
        // An unknown reset sorts first, and is tried for at growing intervals.
        Limit if fallback.resets_at < limit.resets_at => fallback,
        _ => limit,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::FailureKind;

    /// The waits, in seconds, until the pause or the 200th failure.
    fn waits(cause: FailureKind, reset_in: Option<i64>, any_call_succeeded: bool) -> Vec<u64> {
        let (first_delay, now) = (Duration::from_secs(15), Timestamp::UNIX_EPOCH);
        let at = RetryContext { first_delay, any_call_succeeded, took: Duration::ZERO, now };
        let resets_at = reset_in.map(|seconds| Timestamp::from_second(seconds).unwrap());
        let (failure, mut streak) =
            (Failure { resets_at, ..Failure::new(cause, "") }, Streak::default());
        let wait = |_| match streak.after(&failure, &at) {
            Retry::After(wait) => Some(wait.as_secs()),
            Retry::Pause(_) => None,
        };
        (0..200).map_while(wait).collect()
    }

    #[test]
    fn an_outage_is_retried_for_six_hours() {
        let waits = waits(Transient, None, true);
        assert_eq!(waits[..7], [15, 30, 60, 120, 240, 300, 300]);
        assert!((6 * 3600 - 300..6 * 3600).contains(&waits.iter().sum::<u64>()));
    }

    #[test]
    fn a_limit_is_waited_out_however_often() {
        assert_eq!(waits(Limit, Some(86_400), false), [86_415; 200]);
        assert_eq!(waits(Limit, Some(-5), false)[..3], [15, 30, 60]);
    }

    #[test]
    fn with_both_agents_out_the_first_to_come_back_is_waited_for() {
        let limit = |second| Failure {
            resets_at: Timestamp::from_second(second).ok(),
            ..Failure::new(Limit, "")
        };
        assert_eq!(after_fallback(limit(60), limit(9000)), limit(60));
        assert_eq!(after_fallback(limit(9000), limit(60)), limit(60));
        assert_eq!(after_fallback(limit(60), Failure::new(Login, "")), limit(60));
    }

    #[test]
    fn what_waiting_cannot_fix_pauses() {
        assert_eq!(waits(Login, None, true), [0; 0]);
        assert_eq!(waits(Credit, None, true), [0; 0]);
        assert_eq!(waits(Transient, None, false), [15]);
        assert_eq!(waits(Rejected, None, true), [15]);
        assert_eq!(waits(Overflow, None, true), [15]);
    }
}
