//! Notes an agent's tool calls for the record: what each was, and whether it failed.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::record::ToolUse;
use crate::text;

/// Different uses that are counted in one call, and those of them that the record keeps.
const MOST_COUNTED: usize = 2000;
const MOST_KEPT: usize = 40;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolLog {
    uses: Vec<ToolUse>,
    /// The place in `uses` of each call whose result is still to come, by its id.
    open: BTreeMap<String, usize>,
}

impl ToolLog {
    /// Returns the call in words, for the live view.
    pub fn begin(&mut self, id: &str, name: &str, input: &Value) -> String {
        let command = input["command"].as_str().map(|line| text::one_line(line, 200));
        let (described, is_command) = (describe_tool(name, input), command.is_some());
        let what = command.unwrap_or(described.clone());
        let place = self.uses.iter().position(|it| it.what == what).unwrap_or(self.uses.len());
        if place == self.uses.len() && place < MOST_COUNTED {
            self.uses.push(ToolUse { what, is_command, ..ToolUse::default() });
        }
        if let Some(known) = self.uses.get_mut(place).filter(|_| self.open.len() < MOST_COUNTED) {
            known.times += 1;
            self.open.insert(text::one_line(id, 200), place);
        }
        described
    }

    pub fn end(&mut self, id: &str, has_failed: bool) {
        if let Some(place) = self.open.remove(&text::one_line(id, 200)) {
            self.uses[place].failed += u32::from(has_failed);
        }
    }

    /// For an agent that reports a call together with its result.
    pub fn add(&mut self, name: &str, input: &Value, has_failed: bool) -> String {
        let described = self.begin("", name, input);
        self.end("", has_failed);
        described
    }

    /// In order. Of too many, those stay that failed, that are commands, or that were repeated.
    pub fn in_brief(&self) -> Vec<ToolUse> {
        let mut uses: Vec<_> = self.uses.iter().enumerate().collect();
        uses.sort_by_key(|(_, it)| std::cmp::Reverse((it.failed > 0, it.is_command, it.times)));
        uses.truncate(MOST_KEPT);
        uses.sort_by_key(|(place, _)| *place);
        uses.into_iter().map(|(_, it)| it.clone()).collect()
    }
}

/// `Bash (npm test)`: a tool and its main argument.
pub fn describe_tool(name: &str, input: &Value) -> String {
    let keys = ["command", "pattern", "file_path", "filePath", "path", "url", "description"];
    match keys.iter().find_map(|key| input[key].as_str()) {
        Some(argument) => format!("{name} ({})", text::one_line(argument, 200)),
        None => text::one_line(name, 200),
    }
}

#[test]
fn repeats_are_counted_and_a_failure_outlasts_many_reads() {
    let mut log = ToolLog::default();
    for number in 0..100 {
        log.add("Read", &serde_json::json!({"path": number.to_string()}), false);
    }
    for id in ["a", "b"] {
        log.begin(id, "Bash", &serde_json::json!({"command": "make"}));
    }
    log.end("a", true);
    let uses = log.in_brief();
    assert_eq!((uses.len(), uses[0].what.as_str()), (MOST_KEPT, "Read (0)"));
    assert_eq!(
        uses[MOST_KEPT - 1],
        ToolUse { what: "make".into(), is_command: true, times: 2, failed: 1 }
    );
}
