//! The text of `log.jsonl`. Every commit stores all of it, so it waits in a file and not in memory.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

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
