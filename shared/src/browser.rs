//! Finds Chrome or Chromium, and has it take a screenshot.
//!
//! Its own `--screenshot` flag lays a page out at another size than it is given, cannot wait for an
//! element, and hangs on a page that keeps a request open. So it is sent a few DevTools commands.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base64::Engine;
use serde_json::{Value, json};

use crate::env::Env;
use crate::text::{self, shell_word};
use crate::{Error, Result};

const NAMES: [&str; 6] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --hide-scrollbars --remote-debugging-pipe";
pub const TIME_TO_START: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

/// `named` is the setting `browser`.
pub fn find(env: &Env, named: Option<&str>) -> Result<PathBuf> {
    let found =
        named.map_or_else(|| NAMES.iter().find_map(|name| env.which(name)), |name| env.which(name));
    found.ok_or_else(|| match named {
        Some(name) => Error::usage(format!("the browser `{name}` was not found"))
            .hint("set `browser` to the whole path of Chrome or Chromium"),
        None => Error::usage("a screenshot needs Chrome or Chromium, and neither is on PATH")
            .hint("install one, or name it with --browser"),
    })
}

/// Bash that runs the browser, which takes commands over a connection to `port` until that ends.
pub fn script(program: &Path, profile: &Path, port: u16) -> String {
    let [program, profile] = [program, profile].map(|path| shell_word(&path.to_string_lossy()));
    // Chromium does not start as root with its own sandbox on.
    let as_root = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    format!(
        "exec {program} {FLAGS} {as_root} --user-data-dir={profile} 3<>/dev/tcp/127.0.0.1/{port} 4>&3"
    )
}

/// Why there is no screenshot.
#[derive(Debug)]
pub enum Fault {
    /// The browser ended, or never answered.
    Browser,
    Page(String),
}

pub struct Page {
    stream: BufReader<TcpStream>,
    session: Value,
    sent: u64,
    deadline: Instant,
}

impl Page {
    /// A blank page of this size.
    pub fn open(
        stream: TcpStream,
        (width, height): (u32, u32),
    ) -> std::result::Result<Self, Fault> {
        let deadline = Instant::now() + TIME_TO_START;
        let mut page =
            Self { stream: BufReader::new(stream), session: Value::Null, sent: 0, deadline };
        let target = page
            .send("Target.createTarget", json!({"url": "about:blank"}))
            .ok_or(Fault::Browser)?;
        let attached = page.send(
            "Target.attachToTarget",
            json!({"targetId": target["targetId"], "flatten": true}),
        );
        page.session = attached.ok_or(Fault::Browser)?["sessionId"].take();
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        page.send("Emulation.setDeviceMetricsOverride", metrics).ok_or(Fault::Browser).map(|_| page)
    }

    /// Loads `url` and waits for `selector`. Returns the HTTP status, and a PNG.
    pub fn screenshot(
        mut self,
        url: &str,
        selector: Option<&str>,
        timeout: Duration,
    ) -> std::result::Result<(u64, Vec<u8>), Fault> {
        self.deadline = Instant::now() + timeout;
        let late = |what: &str| Fault::Page(format!("{what} within {}", text::duration(timeout)));
        let opened = self
            .send("Page.navigate", json!({"url": url}))
            .ok_or_else(|| late("the page did not load"))?;
        if let Some(why) = opened["errorText"].as_str() {
            return Err(Fault::Page(format!("the page did not load: {why}")));
        }
        self.wait_until("document.readyState == 'complete'")
            .ok_or_else(|| late("the page did not finish loading"))?;
        if let Some(selector) = selector {
            let query = format!("document.querySelector({})", json!(selector));
            if self.evaluate(&format!("try {{ {query}; false }} catch {{ true }}"))
                == Some(true.into())
            {
                return Err(Fault::Page(format!("`{selector}` is no CSS selector")));
            }
            self.wait_until(&format!("{query} != null"))
                .ok_or_else(|| late(&format!("`{selector}` did not appear")))?;
        }
        self.wait_until("document.fonts.status == 'loaded'")
            .ok_or_else(|| late("the page's fonts did not load"))?;
        self.deadline = Instant::now() + TIME_TO_START;
        let status = self.evaluate("performance.getEntriesByType('navigation')[0].responseStatus");
        let shot = self.send("Page.captureScreenshot", json!({})).ok_or(Fault::Browser)?;
        let png = shot["data"]
            .as_str()
            .and_then(|it| base64::engine::general_purpose::STANDARD.decode(it).ok());
        Ok((status.and_then(|it| it.as_u64()).unwrap_or(200), png.ok_or(Fault::Browser)?))
    }

    fn wait_until(&mut self, condition: &str) -> Option<()> {
        while self.evaluate(condition)? != true {
            std::thread::sleep(POLL);
        }
        Some(())
    }

    /// Null if the page cannot answer, as in the middle of a redirect.
    fn evaluate(&mut self, expression: &str) -> Option<Value> {
        Some(
            self.send("Runtime.evaluate", json!({"expression": expression}))?["result"]["value"]
                .take(),
        )
    }

    /// The command's result. `None` after the deadline, or if the browser has ended.
    fn send(&mut self, method: &str, params: Value) -> Option<Value> {
        self.sent += 1;
        let mut command = json!({"id": self.sent, "method": method, "params": params});
        if !self.session.is_null() {
            command["sessionId"] = self.session.clone();
        }
        self.stream.get_mut().write_all(format!("{command}\0").as_bytes()).ok()?;
        loop {
            let left = self.deadline.checked_duration_since(Instant::now())?;
            self.stream.get_ref().set_read_timeout(Some(left)).ok()?;
            let mut bytes = Vec::new();
            self.stream.read_until(0, &mut bytes).ok()?;
            let mut message: Value = serde_json::from_slice(bytes.strip_suffix(&[0])?).ok()?;
            if message["id"] == self.sent {
                return Some(message["result"].take());
            }
        }
    }
}
