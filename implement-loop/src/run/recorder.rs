//! The one owner of a run's state. A thread holds the journal, and others send it their changes.
//! They read a copy of the state, so a slow commit holds up neither the clock nor the live table.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use donewhen_shared::ids::CommitId;
use donewhen_shared::record::{Event, State};
use donewhen_shared::secrets::Secrets;
use donewhen_shared::{Result, text};

use crate::store::{Clock, Journal, Masking};
use crate::view::{Screen, narrate};

type Change = Box<dyn FnOnce(&mut Writer) + Send>;

pub struct Recorder {
    changes: mpsc::Sender<Change>,
    latest: Arc<Mutex<Published>>,
    pub secrets: Secrets,
    pub masking: Arc<Masking>,
}

/// The journal's state after its last change.
struct Published {
    state: Arc<State>,
    masked_state: Arc<State>,
    clock: Clock,
}

impl Published {
    fn of(Journal { state, masked_state, clock, .. }: &Journal) -> Self {
        Self {
            state: state.clone().into(),
            masked_state: masked_state.clone().into(),
            clock: *clock,
        }
    }
}

/// The journal, as the thread that owns it sees it.
pub struct Writer {
    pub journal: Journal,
    screen: Arc<Screen>,
    latest: Arc<Mutex<Published>>,
}

impl Recorder {
    pub fn start(journal: Journal, screen: Arc<Screen>) -> Self {
        let (changes, received) = mpsc::channel::<Change>();
        let latest = Arc::new(Mutex::new(Published::of(&journal)));
        let (secrets, masking) = (journal.masking.secrets.clone(), journal.masking.clone());
        let recorder = Self { changes, latest: latest.clone(), secrets, masking };
        let mut writer = Writer { journal, screen, latest };
        std::thread::spawn(move || received.into_iter().for_each(|change| change(&mut writer)));
        recorder
    }

    /// Does `work` on the journal with nothing else in between, and waits for it.
    pub fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Writer) -> T + Send + 'static,
    ) -> T {
        let (sender, result) = mpsc::channel();
        let change = move |writer: &mut Writer| {
            let value = work(writer);
            writer.publish();
            sender.send(value).expect("the caller waits");
        };
        self.changes.send(Box::new(change)).expect("the thread lives as long as the recorder");
        result.recv().expect("a panic there ends the process")
    }

    /// What steps and prompts work from. Its texts may hold secrets.
    pub fn state(&self) -> Arc<State> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).state.clone()
    }

    /// The state for all that is shown or sent: the screen, a commit's message, a pull request.
    pub fn masked_state(&self) -> Arc<State> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).masked_state.clone()
    }

    pub fn elapsed_ms(&self) -> u64 {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).clock.elapsed_ms()
    }

    /// Commits an event, with all that was added before it.
    pub fn record(&self, event: Event) -> Result<()> {
        self.with(|writer| writer.record(event))
    }

    /// Adds an event to the next commit.
    pub fn add(&self, event: Event) -> Result<()> {
        self.with(|writer| writer.add(event))
    }

    /// Tells the user something, once.
    pub fn notice(&self, notice: &str) -> Result<()> {
        let text = text::one_line(&self.masking.text(notice), 600);
        self.with(|writer| {
            if writer.journal.masked_state.notices.iter().any(|(_, earlier)| *earlier == text) {
                return Ok(());
            }
            writer.screen.above_table(&format!("! {text}"));
            writer.add(Event::Noticed { text })
        })
    }

    /// Adds a file of the record to the next commit, and returns its path.
    pub fn attach(&self, path: String, bytes: Vec<u8>) -> String {
        self.with(move |writer| {
            writer.journal.attach(&path, &bytes);
            path
        })
    }

    /// Commits what was added, with no new event.
    pub fn commit(&self, subject: &str) -> Result<()> {
        let subject = subject.to_owned();
        self.with(move |writer| writer.journal.commit(&subject, None))
    }

    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let path = path.to_owned();
        self.with(move |writer| writer.journal.read(&path))
    }

    pub fn read_folder(&self, path: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        let path = path.to_owned();
        self.with(move |writer| writer.journal.read_folder(&path))
    }

    /// The run branch's last commit.
    pub fn tip(&self) -> Option<CommitId> {
        self.with(|writer| writer.journal.tip())
    }
}

impl Writer {
    pub fn record(&mut self, event: Event) -> Result<()> {
        // Such work is in no round's tree, so only its own commit can keep it.
        let code = match &event {
            Event::Conflicted { work, .. } | Event::Attempted { work, .. } => {
                Some(work.tree.clone())
            }
            _ => None,
        };
        let lines = self.apply(event)?;
        self.journal.commit(lines.first().map_or("record", String::as_str), code.as_ref())?;
        self.screen.log(&lines);
        Ok(())
    }

    pub fn add(&mut self, event: Event) -> Result<()> {
        self.apply(event).map(|lines| self.screen.log(&lines))
    }

    /// Returns the lines that tell of the event.
    fn apply(&mut self, event: Event) -> Result<Vec<String>> {
        let entry = self.journal.add(event)?;
        self.publish();
        let lines = narrate(&entry.event, &self.journal.masked_state);
        tracing::info!("{}", lines.join("; "));
        Ok(lines)
    }

    fn publish(&self) {
        let latest = Published::of(&self.journal);
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = latest;
    }
}
