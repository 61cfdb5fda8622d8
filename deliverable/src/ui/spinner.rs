//! One line that says what is being waited for. A pipe gets its label, once.

use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use console::Style;
use donewhen_shared::agent::CallProgress;
use donewhen_shared::text;

use super::{paint, tell, width, wrap};

const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const ERASE: &str = "\r\x1b[K";

enum Update {
    Detail(String),
    Notice(String),
}

/// Spins until it is dropped.
pub struct Spinner(Option<(Sender<Update>, JoinHandle<()>)>);

impl Spinner {
    pub(super) fn start(label: &str, live: bool) -> Self {
        if !live {
            tell(&format!("{label}…"));
            return Self(None);
        }
        let (label, (sender, updates)) = (label.to_owned(), mpsc::channel());
        let thread = std::thread::spawn(move || {
            let (started, mut detail, mut drawn) = (Instant::now(), String::new(), None);
            loop {
                let frame = started.elapsed().as_millis() as usize / 100;
                if drawn.replace(frame) != Some(frame) {
                    draw(FRAMES[frame % FRAMES.len()], &label, started.elapsed(), &detail);
                }
                match updates.recv_timeout(Duration::from_millis(50)) {
                    Ok(Update::Detail(latest)) => detail = latest,
                    Ok(Update::Notice(notice)) => tell(&format!("{ERASE}{notice}")),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
            let _ = write!(std::io::stderr(), "{ERASE}");
        });
        Self(Some((sender, thread)))
    }

    pub fn detail(&self, detail: &str) {
        if let Some((sender, _)) = &self.0 {
            let _ = sender.send(Update::Detail(text::one_line(detail, 200)));
        }
    }

    pub fn hear(&self, news: CallProgress) {
        let line = |notice| wrap::hanging("! ", notice, width());
        match (news, &self.0) {
            (CallProgress::Activity(activity), _) => self.detail(activity),
            (CallProgress::Notice(notice), None) => tell(&line(notice)),
            (CallProgress::Notice(notice), Some((to, _))) => {
                drop(to.send(Update::Notice(line(notice))))
            }
        }
    }
}

fn draw(frame: char, label: &str, waited: Duration, detail: &str) {
    let aside = paint(Style::new().dim(), &format!("{}  {detail}", text::duration(waited)));
    let line = format!("{frame} {label}  {aside}");
    let fitted = console::truncate_str(&line, width().min(200), "…");
    let _ = std::io::stderr().write_all(format!("\r{fitted}\x1b[K").as_bytes());
}

impl Drop for Spinner {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
