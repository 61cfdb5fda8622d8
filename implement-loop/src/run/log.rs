//! The text of `log.jsonl`. Every commit stores all of it, so it waits in a file and not in memory,
//! and a long one is kept from growing fast.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use donewhen_shared::text;
use serde_json::Value;

/// Past this size, the log takes events without their long texts.
const ROOM: u64 = 256 << 10;
const LONG_TEXT: usize = 200;

#[derive(Default)]
pub struct Log {
    written: Option<Prefix>,
    /// These stay here while the disk is full.
    unwritten: String,
}

/// The log as it was at some moment. Later lines leave it as it is.
#[derive(Clone)]
pub struct Prefix {
    file: Arc<File>,
    pub length: u64,
}

impl Log {
    pub fn push(&mut self, lines: &str) {
        self.unwritten.extend([lines, "\n"]);
    }

    /// Returns the path and text of a file for the record, if the line names one as its whole.
    pub fn push_event(&mut self, event: &Value) -> Option<(String, String)> {
        let whole = event.to_string();
        let written = self.written.as_ref().map_or(0, |it| it.length);
        let is_full = written + (self.unwritten.len() + whole.len()) as u64 > ROOM;
        let shortened = is_full.then(|| without_long_texts(event));
        let Some(mut line) = shortened.filter(|it| it != event) else {
            self.push(&whole);
            return None;
        };
        let path = format!("events/{}.json", text::digest(whole.as_bytes()));
        line["whole"] = path.as_str().into();
        self.push(&line.to_string());
        Some((path, whole))
    }

    pub fn so_far(&mut self) -> io::Result<Prefix> {
        let mut written = match self.written.clone() {
            Some(written) => written,
            None => Prefix { file: Arc::new(tempfile::tempfile()?), length: 0 },
        };
        written.file.write_all_at(self.unwritten.as_bytes(), written.length)?;
        written.length += std::mem::take(&mut self.unwritten).len() as u64;
        Ok(self.written.insert(written).clone())
    }
}

fn without_long_texts(json: &Value) -> Value {
    match json {
        Value::String(text) if text.len() > LONG_TEXT => "".into(),
        Value::Array(items) => items.iter().map(without_long_texts).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name, without_long_texts(value))).collect()
        }
        other => other.clone(),
    }
}

impl Prefix {
    pub fn copy_to(&self, out: &mut impl Write) -> io::Result<()> {
        let mut buffer = [0; 32 << 10];
        for offset in (0..self.length).step_by(buffer.len()) {
            let size = (self.length - offset).min(buffer.len() as u64) as usize;
            self.file.read_exact_at(&mut buffer[..size], offset)?;
            out.write_all(&buffer[..size])?;
        }
        Ok(())
    }
}

#[test]
fn each_prefix_keeps_the_lines_that_it_had() {
    let (mut log, mut wanted, mut prefixes) = (Log::default(), String::new(), Vec::new());
    for size in [0, (32 << 10) - 2, 1, 100_000] {
        let line = "x".repeat(size);
        log.push(&line);
        wanted += &format!("{line}\n");
        prefixes.push((log.so_far().unwrap(), wanted.clone()));
    }
    for (prefix, wanted) in prefixes {
        let mut copy = Vec::new();
        prefix.copy_to(&mut copy).unwrap();
        assert!(copy == wanted.as_bytes(), "the prefix of {} bytes differs", wanted.len());
    }
}
