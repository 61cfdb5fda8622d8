//! A scripted model server on loopback. It speaks Anthropic Messages, OpenAI Chat Completions and
//! Responses, and Gemini. Every reply counts 100 fresh, 1,000 cached and 20 output tokens.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub enum Step {
    Say(String),
    /// Words that end because the tokens ran out.
    Truncated(String),
    /// A tool and its arguments, which need not be JSON.
    Use(&'static str, String),
    /// A status, more header lines, and a body.
    Http(u16, &'static str, Value),
    /// These events, whatever the dialect.
    Events(Vec<Value>),
    /// The start of a reply, then the connection is closed.
    Cut,
    /// The start of a reply, then silence.
    Stall,
}

pub fn say(text: &str) -> Step {
    Step::Say(text.into())
}

pub fn tool(name: &'static str, arguments: Value) -> Step {
    Step::Use(name, arguments.to_string())
}

#[derive(Debug, Clone)]
pub struct Request {
    pub path: String,
    /// The header lines, in lower case.
    pub head: String,
    pub body: Value,
}

impl Request {
    pub fn mentions(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }
}

pub struct Server {
    /// With no path.
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

type Script = dyn Fn(&Request, usize) -> Step + Send + Sync;
type Dialect = fn(&Step, usize) -> Vec<Value>;

impl Server {
    /// `script` gets each request for a model's reply, and how many came before it.
    pub fn start(script: impl Fn(&Request, usize) -> Step + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (script, requests) = (Arc::new(script), Arc::<Mutex<Vec<Request>>>::default());
        let log = requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (script, log) = (script.clone(), log.clone());
                std::thread::spawn(move || serve(stream, &*script, &log));
            }
        });
        Self { url, requests }
    }

    /// Takes the steps in order, and repeats the last.
    pub fn playing(steps: Vec<Step>) -> Self {
        Self::start(move |_, index| steps[index.min(steps.len() - 1)].clone())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn receive(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let lines: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let path = lines.first()?.split([' ', '?']).nth(1)?.to_owned();
    let head = lines[1..].join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    Some(Request { path, head, body: serde_json::from_slice(&body).unwrap_or_default() })
}

fn serve(mut stream: TcpStream, script: &Script, log: &Mutex<Vec<Request>>) -> Option<()> {
    let request = receive(&stream)?;
    let dialects: [(&str, Dialect); 4] = [
        ("/messages", messages),
        ("/completions", chat),
        ("/responses", responses),
        ("GenerateContent", gemini),
    ];
    let Some((_, dialect)) = dialects.iter().find(|(end, _)| request.path.ends_with(end)) else {
        if request.path == "/api/ps" {
            let loaded = json!({"models": [{"name": "m:latest", "context_length": 4096}]});
            return reply(&mut stream, 200, "", &loaded);
        }
        let models = json!({"data": [{"id": "embedder"}, {"id": "served", "max_model_len": 8192}], "models": []});
        let status = if request.path.ends_with("/models") { 200 } else { 404 };
        return reply(&mut stream, status, "", &models);
    };
    let index = {
        let mut log = log.lock().unwrap();
        log.push(request.clone());
        log.len() - 1
    };
    let step = script(&request, index);
    let events = match &step {
        Step::Http(status, headers, body) => return reply(&mut stream, *status, headers, body),
        Step::Events(events) => events.clone(),
        Step::Cut | Step::Stall => dialect(&say("Partial"), index)[..1].to_vec(),
        step => dialect(step, index),
    };
    let mut response =
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n"
            .to_owned();
    for event in events {
        let name = event["type"].as_str().map(|it| format!("event: {it}\n")).unwrap_or_default();
        response +=
            &format!("{name}data: {}\n\n", event.as_str().map_or(event.to_string(), Into::into));
    }
    stream.write_all(response.as_bytes()).ok()?;
    if matches!(step, Step::Stall) {
        stream.read_to_end(&mut Vec::new()).ok()?;
    }
    Some(())
}

fn reply(stream: &mut TcpStream, status: u16, headers: &str, body: &Value) -> Option<()> {
    let (body, kind) = (format!("{body:#}"), "content-type: application/json\r\nconnection: close");
    let head =
        format!("HTTP/1.1 {status} -\r\n{kind}\r\ncontent-length: {}\r\n{headers}", body.len());
    stream.write_all(format!("{}\r\n\r\n{body}", head.trim_end()).as_bytes()).ok()
}

/// The step's words or arguments, and the dialect's name for why it stops.
fn parts<'a>(step: &'a Step, [whole, truncated, tool]: [&'a str; 3]) -> (&'a str, &'a str) {
    match step {
        Step::Say(text) => (text, whole),
        Step::Truncated(text) => (text, truncated),
        Step::Use(_, arguments) => (arguments, tool),
        _ => unreachable!("not a model's reply"),
    }
}

fn messages(step: &Step, index: usize) -> Vec<Value> {
    let (text, stop) = parts(step, ["end_turn", "max_tokens", "tool_use"]);
    let (block, delta) = match step {
        Step::Use(name, _) => (
            json!({"type": "tool_use", "id": format!("toolu_{index}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": text}),
        ),
        _ => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text})),
    };
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 1000, "output_tokens": 1});
    let id = format!("msg_{index}");
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": "claude-opus-5-6", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}),
        json!({"type": "message_stop"}),
    ]
}

fn chat(step: &Step, index: usize) -> Vec<Value> {
    let (text, stop) = parts(step, ["stop", "length", "tool_calls"]);
    let delta = match step {
        Step::Use(name, _) => {
            let function = json!({"name": name, "arguments": text});
            let call = json!({"index": 0, "id": format!("call_{index}"), "type": "function", "function": function});
            json!({"role": "assistant", "tool_calls": [call]})
        }
        _ => json!({"role": "assistant", "content": text}),
    };
    let cached = json!({"cached_tokens": 1000});
    let usage =
        json!({"prompt_tokens": 1100, "completion_tokens": 20, "prompt_tokens_details": cached});
    vec![
        json!({"choices": [{"index": 0, "delta": delta}]}),
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}),
        json!({"choices": [], "usage": usage}),
        json!("[DONE]"),
    ]
}

fn responses(step: &Step, index: usize) -> Vec<Value> {
    let (text, status) = parts(step, ["completed", "incomplete", "completed"]);
    let id = format!("id_{index}");
    let item = match step {
        // Codex's one tool, which takes JavaScript.
        Step::Use("exec", _) => {
            json!({"type": "custom_tool_call", "call_id": id, "namespace": "functions", "name": "exec", "input": text})
        }
        Step::Use(name, _) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": text})
        }
        _ => {
            json!({"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
    };
    let cached = json!({"cached_tokens": 1000});
    let usage = json!({"input_tokens": 1100, "output_tokens": 20, "total_tokens": 1120, "input_tokens_details": cached});
    let response = json!({"id": id, "status": status, "output": [item], "usage": usage});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": format!("response.{status}"), "response": response}),
    ]
}

fn gemini(step: &Step, _: usize) -> Vec<Value> {
    let (text, stop) = parts(step, ["STOP", "MAX_TOKENS", "STOP"]);
    let part = match step {
        Step::Use(name, _) => {
            json!({"functionCall": {"name": name, "args": text.parse::<Value>().unwrap()}})
        }
        _ => json!({"text": text}),
    };
    let usage = json!({"promptTokenCount": 1100, "cachedContentTokenCount": 1000, "candidatesTokenCount": 20, "totalTokenCount": 1120});
    let candidate = json!({"content": {"role": "model", "parts": [part]}, "finishReason": stop});
    vec![json!({"candidates": [candidate], "usageMetadata": usage})]
}
