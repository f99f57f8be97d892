//! A receiver of notices on loopback, which answers as it is told to.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::command::{input, output_of, tool};

#[derive(Clone, Debug)]
pub struct Received {
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// What it was answered.
    pub status: u16,
}

#[derive(Default)]
struct Shared {
    /// Without one, nothing is answered.
    status: Option<u16>,
    received: Vec<Received>,
    unanswered: Vec<TcpStream>,
}

pub struct Receiver {
    pub url: String,
    shared: Arc<Mutex<Shared>>,
}

impl Receiver {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/secret-path", listener.local_addr().unwrap());
        let shared = Arc::new(Mutex::new(Shared { status: Some(200), ..Shared::default() }));
        let served = shared.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| _ = serve(stream, &served))
        });
        Self { url, shared }
    }

    pub fn answer_with(&self, status: Option<u16>) {
        let mut shared = self.shared.lock().unwrap();
        (shared.status, shared.unanswered) = (status, Vec::new());
    }

    pub fn received(&self) -> Vec<Received> {
        self.shared.lock().unwrap().received.clone()
    }

    /// The bodies that it has taken, in order.
    pub fn taken(&self) -> Vec<Value> {
        self.received().iter().filter(|it| it.status == 200).map(|it| it.body.parse().unwrap()).collect()
    }

    /// Waits until it has taken that many, and no more.
    #[track_caller]
    pub fn takes(&self, count: usize) -> Vec<Value> {
        crate::holds_in_time(|| self.taken().len() >= count);
        let taken = self.taken();
        assert_eq!(taken.len(), count, "{taken:#?}");
        taken
    }
}

fn serve(stream: TcpStream, shared: &Mutex<Shared>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let pairs = lines
        .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into())));
    let headers = HashMap::<_, String>::from_iter(pairs);
    let mut body = String::new();
    reader.take(headers.get("content-length")?.parse().ok()?).read_to_string(&mut body).ok()?;
    let mut shared = shared.lock().unwrap();
    let status = shared.status;
    shared.received.push(Received { headers, body, status: status.unwrap_or_default() });
    match status {
        Some(status) => {
            write!(&stream, "HTTP/1.1 {status} Told\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
                .ok()?
        }
        None => shared.unanswered.push(stream),
    }
    Some(())
}

/// In hex, as OpenSSL works it out.
pub fn hmac_sha256(key: &str, text: &str) -> String {
    let mut openssl = tool("openssl", &std::env::temp_dir());
    output_of(openssl.args(["dgst", "-sha256", "-r", "-hmac", key]).stdin(input(text))).unwrap()[..64].into()
}
