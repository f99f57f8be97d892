//! Chromium's DevTools protocol, over its pipe: messages of JSON, each ended by a zero byte.

use std::io::{BufRead, BufReader, PipeWriter, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use nix::unistd::Uid;
use serde_json::{Value, json};

use crate::TIMEOUT;
use crate::process::{Process, ServerFolder};

pub struct Connection {
    requests: PipeWriter,
    messages: Receiver<Value>,
    last_id: u64,
    /// The messages that were no answers.
    pub events: Vec<Value>,
    _process: Process,
    _profile: ServerFolder,
}

impl Connection {
    pub fn start() -> Self {
        let profile = ServerFolder::new("chromium");
        let ((its_input, requests), (answers, its_output)) =
            (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        let mut chromium = Command::new("sh");
        // It reads descriptor 3, and writes to 4.
        chromium.args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"]);
        chromium.args(["--headless", "--remote-debugging-pipe", "--disable-gpu", "--no-first-run"]);
        chromium.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
        chromium.args(["--disable-quic", "--no-proxy-server", "--hide-scrollbars"]);
        chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        chromium.args(Uid::effective().is_root().then_some("--no-sandbox"));
        chromium.arg(format!("--user-data-dir={}", profile.path().display())).env("HOME", profile.path());
        let process = Process::spawn(chromium.stdin(its_input).stdout(its_output).stderr(Stdio::null()));
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            let messages = BufReader::new(answers).split(0).map_while(Result::ok);
            messages.map(|bytes| serde_json::from_slice(&bytes).unwrap()).try_for_each(|it| sender.send(it))
        });
        Self { requests, messages, last_id: 0, events: Vec::new(), _process: process, _profile: profile }
    }

    /// `session` is that of a tab, or `None` for the browser itself.
    pub fn call(&mut self, session: Option<&str>, method: &str, parameters: Value) -> Result<Value, String> {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": parameters});
        session.into_iter().for_each(|session| request["sessionId"] = session.into());
        self.requests.write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message =
                self.messages.recv_timeout(TIMEOUT).unwrap_or_else(|cause| panic!("{method}: {cause}"));
            match message.get("error") {
                _ if message["id"] != self.last_id => self.events.push(message),
                Some(error) => return Err(format!("{method}: {error}")),
                None => return Ok(message["result"].take()),
            }
        }
    }
}
