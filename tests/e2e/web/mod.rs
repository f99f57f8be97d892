//! The web view: who may open it, the answers behind it, and its screens in a browser.

mod access;
mod answers;
mod in_chromium;
mod relay;
mod reviewed_changes;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::manifests::config_map;
use crate::support::{Project, WebView};

struct Answer {
    code: u16,
    /// In lower case, but for the values.
    headers: String,
    body: String,
}

/// `headers` are whole lines.
fn send(view: &WebView, request: &str, headers: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&view.address).unwrap();
    let length = body.len();
    write!(
        stream,
        "{request} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )
    .unwrap();
    stream
}

fn read(mut stream: TcpStream) -> Answer {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (headers, body) = text.split_once("\r\n\r\n").unwrap();
    Answer { code: headers[9..12].parse().unwrap(), headers: headers.into(), body: body.into() }
}

fn open_link(view: &WebView) -> Answer {
    let path = view.link.strip_prefix(&format!("http://{}", view.address)).unwrap();
    read(send(view, &format!("GET {path}"), &format!("Host: {}\r\n", view.address), ""))
}

/// A client that has opened the link.
struct SignedIn {
    view: WebView,
    cookie: String,
}

impl SignedIn {
    fn to(view: WebView) -> Self {
        let headers = open_link(&view).headers;
        let cookie = headers.split_once("set-cookie: ").unwrap().1.split(';').next().unwrap().into();
        Self { view, cookie }
    }

    fn send(&self, request: &str, body: &str) -> TcpStream {
        let (address, cookie) = (&self.view.address, &self.cookie);
        send(
            &self.view,
            request,
            &format!("Host: {address}\r\nOrigin: http://{address}\r\nCookie: {cookie}\r\n"),
            body,
        )
    }

    #[track_caller]
    fn json(&self, request: &str, body: &str) -> Value {
        let answer = read(self.send(request, body));
        assert_eq!(answer.code, 200, "{}", answer.body);
        answer.body.parse().unwrap()
    }
}

/// The ConfigMap `a` of set `app`, in a folder.
#[track_caller]
fn apply(project: &Project, colour: &str) {
    project.apply(&[config_map("a", colour)], &format!("--target dir:out --set app -m {colour}")).exits(0);
}
