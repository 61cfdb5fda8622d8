//! Runs a `screenshot` block. The browser is confined as any check is.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use super::observation::Observation;
use crate::brief::Screenshot;
use crate::browser::{self, Fault, Page, TIME_TO_START};
use crate::checkout::Checkout;
use crate::{Context, Error, OrLog, Result, files, text};

/// A browser that is missing or does not start is the machine's fault, and so an error.
pub(super) fn take(
    checkout: &mut Checkout,
    wanted: &Screenshot,
    timeout: Duration,
) -> Result<Observation> {
    let (program, env) = (checkout.checkouts().browser.clone()?, checkout.env());
    let url = format!("http://localhost:{}{}", env.get("PORT").unwrap_or_default(), wanted.url);
    let profile = files::temporary_folder()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("listen for the browser")?;
    let address = listener.local_addr().context("listen for the browser")?;
    let (ran, shot) = std::thread::scope(|scope| {
        let client = scope.spawn(|| {
            let (stream, _) = listener.accept().map_err(|_| Fault::Browser)?;
            Page::open(stream, wanted.size)?.screenshot(&url, wanted.wait.as_deref(), timeout)
        });
        let script = browser::script(&program, profile.path(), address.port());
        let ran = checkout.run_check(&script, timeout + 2 * TIME_TO_START, env, &mut |_| {});
        // This ends the wait for a browser that never connected.
        TcpStream::connect(address).or_log("end the wait for the browser");
        (ran, client.join().unwrap_or(Err(Fault::Browser)))
    });
    let ran = ran?;
    match shot {
        Ok((status, png)) => Ok(Observation {
            passed: true,
            output: if status >= 400 {
                format!("The server answered with status {status}.")
            } else {
                String::new()
            },
            captures: [("screenshot.png".to_owned(), png)].into(),
            ..Observation::default()
        }),
        Err(Fault::Page(why)) => Ok(Observation::failed(text::printable(&format!(
            "No screenshot of {}: {why}.",
            wanted.url
        )))),
        Err(Fault::Browser) => Err(Error::failed(format!(
            "{} took no screenshot: {}",
            program.display(),
            text::clip(&ran.report(), 1000)
        ))
        .hint("make it start, or name another with --browser")),
    }
}
