//! Asking work on other threads to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(25);

/// A request to stop, seen by every clone and every child.
#[derive(Debug, Clone, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    parent: Option<Arc<Cancel>>,
}

impl Cancel {
    /// One that can also be set by itself, without stopping this one.
    pub fn child(&self) -> Self {
        Self { flag: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    pub fn set(&self) {
        self.flag.store(true, Ordering::SeqCst);
    }

    pub fn is_set(&self) -> bool {
        self.flag.load(Ordering::SeqCst) || self.parent.as_ref().is_some_and(|it| it.is_set())
    }

    /// Sleeps for `duration`, or until set.
    pub fn sleep(&self, duration: Duration) {
        let started = Instant::now();
        while !self.is_set() && started.elapsed() < duration {
            std::thread::sleep(TICK.min(duration.saturating_sub(started.elapsed())));
        }
    }
}
