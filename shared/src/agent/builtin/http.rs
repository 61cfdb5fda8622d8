//! One HTTP exchange, as a stream of JSON events. A blocked read cannot be interrupted, so a
//! thread of its own does the reading, and is left behind if the call must end first.

use std::io::Read;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::dialect::Dialect;
use super::server::Server;
use crate::agent::call::Call;
use crate::agent::classify;
use crate::process::Lines;
use crate::record::Failure;
use crate::record::FailureKind;

const LARGEST_RESPONSE: usize = 64 << 20;
const LARGEST_ERROR: usize = 64 << 10;
const TICK: Duration = Duration::from_millis(25);

pub struct Connection<'a> {
    server: &'a Server,
    call: &'a Call,
    client: Client,
    started: Instant,
}

enum Piece {
    Head { status: u16, retry_after: String },
    Body(Vec<u8>),
    Broken(String),
}

impl<'a> Connection<'a> {
    pub fn new(server: &'a Server, call: &'a Call) -> Result<Self, Failure> {
        let mut builder = Client::builder()
            .user_agent(concat!("donewhen/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(30))
            // For each wait, not for the whole. It only frees a thread that was left behind.
            .timeout(call.idle_timeout + Duration::from_secs(5))
            // A redirect would take the key along.
            .redirect(reqwest::redirect::Policy::none());
        if server.is_on_this_machine() {
            builder = builder.no_proxy();
        }
        if server.endpoint("").scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| {
            Failure::new(
                FailureKind::Rejected,
                &format!("could not set up HTTPS: {}", causes(&error)),
            )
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
    ) -> Result<(), Failure> {
        self.check_deadlines(Instant::now())?;
        let (sender, pieces) = mpsc::sync_channel(16);
        let request = self.request(path, body);
        std::thread::spawn(move || fetch(request, &sender));

        let (mut head, mut heard, mut size) = (None, Instant::now(), 0);
        let (mut lines, mut events) = (Lines::new(LARGEST_RESPONSE), Events::default());
        loop {
            match pieces.recv_timeout(TICK) {
                Ok(Piece::Head { status, retry_after }) => head = Some((status, retry_after)),
                Ok(Piece::Body(bytes)) => {
                    (heard, size) = (Instant::now(), size + bytes.len());
                    lines.push(&bytes, |line| events.push(line));
                }
                Ok(Piece::Broken(why)) if head.is_none() => return Err(self.unreachable(&why)),
                Ok(Piece::Broken(why)) => {
                    return Err(Failure::new(
                        FailureKind::Transient,
                        &format!("the stream was cut: {why}"),
                    ));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            self.check_deadlines(heard)?;
            if !matches!(head, Some((200..300, _))) && size > LARGEST_ERROR {
                break;
            } else if size > LARGEST_RESPONSE {
                return Err(Failure::new(FailureKind::Transient, "the response is over 64 MiB"));
            }
            events.ready.drain(..).try_for_each(|event| each(&event))?;
            if events.done {
                return Ok(());
            }
        }
        lines.finish(|line| events.push(line));
        match head {
            Some((status @ 300.., retry_after)) => Err(refusal(status, &events.rest, &retry_after)),
            _ if !events.rest.trim_start().starts_with('{') && events.rest.contains("<html") => {
                Err(Failure::new(
                    FailureKind::Transient,
                    "HTTP 200: a web page came, not a model's reply",
                )
                .hint("check --base-url, and that the network wants no login"))
            }
            _ => {
                events.ready.extend(serde_json::from_str(&events.rest));
                events.ready.iter().try_for_each(each)
            }
        }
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

    fn check_deadlines(&self, heard: Instant) -> Result<(), Failure> {
        if self.call.cancel.is_set() {
            Err(Failure::cancelled())
        } else if self.time_left().is_zero() {
            Err(self.call.timed_out())
        } else if heard.elapsed() >= self.call.idle_timeout {
            Err(self.call.fell_silent())
        } else {
            Ok(())
        }
    }

    fn unreachable(&self, why: &str) -> Failure {
        let message = format!("could not reach {}: {why}", self.server.origin());
        let variable = self.server.preset.url_variable();
        Failure::new(FailureKind::Transient, &message)
            .hint(format!("check that the server is up; --base-url or {variable} says where it is"))
    }
}

fn fetch(request: RequestBuilder, sender: &SyncSender<Piece>) -> Option<()> {
    let mut response = match request.send() {
        Ok(response) => response,
        Err(error) => return sender.send(Piece::Broken(causes(&error.without_url()))).ok(),
    };
    let retry_after = response.headers().get("retry-after").and_then(|it| it.to_str().ok());
    let retry_after = retry_after.unwrap_or_default().to_owned();
    sender.send(Piece::Head { status: response.status().as_u16(), retry_after }).ok()?;
    let mut buffer = vec![0; 16 << 10];
    loop {
        match response.read(&mut buffer) {
            Ok(0) => return Some(()),
            Ok(length) => sender.send(Piece::Body(buffer[..length].to_vec())).ok()?,
            Err(error) => return sender.send(Piece::Broken(causes(&error))).ok(),
        }
    }
}

/// The innermost cause is the one that says something: "Connection refused".
fn causes(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), causes)
}

fn refusal(status: u16, body: &str, retry_after: &str) -> Failure {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let error = json.get(0).unwrap_or(&json);
    let places = [&error["error"]["message"], &error["error"], &error["message"], &error["detail"]];
    let message = places.into_iter().find_map(Value::as_str).unwrap_or(body);
    classify::from_status(status, message, body, retry_after)
}

/// Server-sent events. Each of ours names its type in its data, so only data is read.
#[derive(Default)]
struct Events {
    ready: Vec<Value>,
    /// Data that is not yet a whole value.
    partial: String,
    /// What was no event: an error, or a response that is not streamed.
    rest: String,
    done: bool,
}

impl Events {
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
