//! When the stop hook sends the user's agent back to work, and when it lets it stop.

use donewhen_shared::text;
use serde::{Deserialize, Serialize};

const PATIENCE: u32 = 3;
/// A gap with a random part never comes twice, and must not hold an agent for ever.
const MOST_STOPS: u32 = 30;

/// The stops so far at which a check failed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FailedStops {
    all: u32,
    /// Those in a row that had the last gap, and its digest.
    alike: u32,
    gap: String,
}

impl FailedStops {
    /// Counts one more. Returns why to let go, if it is time to.
    pub fn add(&mut self, gaps: &str) -> Option<String> {
        // Times, ports and line numbers differ from one stop to the next.
        let gap = text::digest(gaps.replace(|it: char| it.is_ascii_digit(), "").as_bytes());
        self.alike = if gap == self.gap { self.alike + 1 } else { 1 };
        (self.all, self.gap) = (self.all + 1, gap);
        let is_stuck = self.alike >= PATIENCE;
        (is_stuck.then(|| format!("the same failure has come {PATIENCE} times")))
            .or((self.all >= MOST_STOPS)
                .then(|| format!("checks have failed at {MOST_STOPS} stops")))
    }
}

#[test]
fn it_lets_go_at_the_third_same_gap_or_after_many_different_ones() {
    let lets_go_at = |gaps: Vec<String>| {
        let mut stops = FailedStops::default();
        gaps.iter().position(|gap| stops.add(gap).is_some())
    };
    assert_eq!(lets_go_at(["a 1s", "a 2s", "b", "b", "b"].map(Into::into).into()), Some(4));
    assert_eq!(lets_go_at((1..99).map(|it| "x".repeat(it)).collect()), Some(29));
}
