//! Sends one HTTP request, and reads the response as JSON events. A blocked read cannot be
//! interrupted, so another thread reads, and is detached if the call must end first.

use std::io::Read;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::dialect::Dialect;
use super::errors;
use super::server::ApiServer;
use crate::agent::call::Call;
use crate::process::Lines;
use crate::record::Failure;
use crate::record::FailureKind::{Rejected, Transient};

const MAX_RESPONSE_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const TICK: Duration = Duration::from_millis(25);

pub struct Connection<'a> {
    server: &'a ApiServer,
    call: &'a Call,
    client: Client,
    started: Instant,
}

pub enum HttpError {
    /// The server answered with an error status or a web page.
    BadResponse(Failure),
    /// The server sent nothing until `--idle-timeout`.
    Idle(Failure),
    Other(Failure),
}

enum HttpChunk {
    Head { status: u16, retry_after: String },
    Body(Vec<u8>),
    Broken(String),
}

impl<'a> Connection<'a> {
    pub fn new(server: &'a ApiServer, call: &'a Call) -> Result<Self, Failure> {
        let mut builder = Client::builder()
            .user_agent(concat!("donewhen/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(30))
            // This limits each read, and only serves to end a detached thread.
            .timeout(call.idle_timeout + Duration::from_secs(5))
            // A redirect would send the key to another host.
            .redirect(reqwest::redirect::Policy::none());
        if server.is_on_this_machine() {
            builder = builder.no_proxy();
        }
        if server.endpoint("").scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| {
            Failure::new(Rejected, &format!("could not set up HTTPS: {}", root_cause(&error)))
                .hint("install the system's CA certificates, or set SSL_CERT_FILE")
        })?;
        Ok(Self { server, call, client, started: Instant::now() })
    }

    pub fn time_left(&self) -> Duration {
        self.call.timeout.saturating_sub(self.started.elapsed())
    }

    /// Posts `body`, or gets without one. A response that is not streamed is one event.
    pub fn exchange(
        &self,
        path: &str,
        body: Option<&Value>,
        each: &mut dyn FnMut(&Value) -> Result<(), Failure>,
    ) -> Result<(), HttpError> {
        self.check_deadlines(Instant::now())?;
        let (sender, chunks) = mpsc::sync_channel(16);
        let request = self.request(path, body);
        std::thread::spawn(move || fetch(request, &sender));

        let (mut head, mut last_data, mut size) = (None, Instant::now(), 0);
        let (mut lines, mut events) = (Lines::new(MAX_RESPONSE_BYTES), SseParser::default());
        loop {
            match chunks.recv_timeout(TICK) {
                Ok(HttpChunk::Head { status, retry_after }) => head = Some((status, retry_after)),
                Ok(HttpChunk::Body(bytes)) => {
                    (last_data, size) = (Instant::now(), size + bytes.len());
                    lines.push(&bytes, |line| events.push(line));
                }
                Ok(HttpChunk::Broken(why)) if head.is_none() => return Err(self.unreachable(&why)),
                Ok(HttpChunk::Broken(why)) => {
                    return Err(transient(&format!("the stream was cut: {why}")));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            self.check_deadlines(last_data)?;
            if !matches!(head, Some((200..300, _))) && size > MAX_ERROR_BYTES {
                break;
            } else if size > MAX_RESPONSE_BYTES {
                return Err(transient("the response is over 64 MiB"));
            }
            events.ready.drain(..).try_for_each(|event| each(&event)).map_err(HttpError::Other)?;
            if events.done {
                return Ok(());
            }
        }
        lines.finish(|line| events.push(line));
        if let Some((status @ 300.., retry_after)) = head {
            let failure = errors::from_response(status, &events.rest, &retry_after);
            return Err(HttpError::BadResponse(failure));
        } else if !events.rest.trim_start().starts_with('{') && events.rest.contains("<html") {
            let failure = Failure::new(Transient, "HTTP 200: a web page came, not a model's reply");
            let hint = "check --base-url, and that the network wants no login";
            return Err(HttpError::BadResponse(failure.hint(hint)));
        }
        events.ready.extend(serde_json::from_str(&events.rest));
        events.ready.iter().try_for_each(each).map_err(HttpError::Other)
    }

    fn request(&self, path: &str, body: Option<&Value>) -> RequestBuilder {
        let url = self.server.endpoint(path);
        // A login in the address is sent in the key's own header, and servers refuse two.
        let has_login = !url.username().is_empty() || url.password().is_some();
        let request = match body {
            Some(body) => self.client.post(url).json(body),
            None => self.client.get(url),
        };
        match (self.server.preset.dialect, &self.server.key) {
            (Dialect::Messages, key) => {
                (key.iter().fold(request, |it, key| it.header("x-api-key", key)))
                    .header("anthropic-version", "2023-06-01")
            }
            (_, Some(key)) if !has_login => request.bearer_auth(key),
            _ => request,
        }
    }

    fn check_deadlines(&self, last_data: Instant) -> Result<(), HttpError> {
        if self.call.cancel.is_set() {
            Err(HttpError::Other(Failure::cancelled()))
        } else if self.time_left().is_zero() {
            Err(HttpError::Other(self.call.timeout_failure()))
        } else if last_data.elapsed() >= self.call.idle_timeout {
            Err(HttpError::Idle(self.call.idle_failure()))
        } else {
            Ok(())
        }
    }

    fn unreachable(&self, why: &str) -> HttpError {
        let message = format!("could not reach {}: {why}", self.server.origin());
        let variable = self.server.preset.url_variable();
        let hint =
            format!("check that the server is up; --base-url or {variable} says where it is");
        HttpError::Other(Failure::new(Transient, &message).hint(hint))
    }
}

fn transient(message: &str) -> HttpError {
    HttpError::Other(Failure::new(Transient, message))
}

fn fetch(request: RequestBuilder, sender: &SyncSender<HttpChunk>) -> Option<()> {
    let mut response = match request.send() {
        Ok(response) => response,
        Err(error) => return sender.send(HttpChunk::Broken(root_cause(&error.without_url()))).ok(),
    };
    let retry_after = response.headers().get("retry-after").and_then(|it| it.to_str().ok());
    let retry_after = retry_after.unwrap_or_default().to_owned();
    sender.send(HttpChunk::Head { status: response.status().as_u16(), retry_after }).ok()?;
    let mut buffer = vec![0; 16 << 10];
    loop {
        match response.read(&mut buffer) {
            Ok(0) => return Some(()),
            Ok(length) => sender.send(HttpChunk::Body(buffer[..length].to_vec())).ok()?,
            Err(error) => return sender.send(HttpChunk::Broken(root_cause(&error))).ok(),
        }
    }
}

/// The innermost cause is the informative one: "Connection refused".
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Parses server-sent events. Only `data` lines are read, since each names its own type.
#[derive(Default)]
struct SseParser {
    ready: Vec<Value>,
    /// Data that is not yet a whole value.
    partial: String,
    /// What was no event: an error, or a response that is not streamed.
    rest: String,
    done: bool,
}

impl SseParser {
    fn push(&mut self, line: &str) {
        match line.strip_prefix("data:").map(str::trim) {
            Some("[DONE]") => self.done = true,
            Some(data) => {
                self.partial += data;
                if let Ok(event) = serde_json::from_str(&self.partial) {
                    self.ready.push(event);
                    self.partial.clear();
                }
            }
            None if line.is_empty() => self.partial.clear(),
            None if line.starts_with("event:") || line.starts_with(':') => {}
            None => self.rest += line,
        }
    }
}
