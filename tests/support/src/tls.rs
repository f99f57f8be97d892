//! A certificate for loopback, and a client that trusts it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;

use crate::command::{output_of, tool};

pub const CERTIFICATE: &str = "certificate.pem";
pub const KEY: &str = "key.pem";

/// Writes those two files. It is its own authority.
pub fn make_certificate(folder: &Path) {
    let request = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test -days 2 \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout {KEY} -out {CERTIFICATE}"
    );
    output_of(tool("openssl", folder).args(request.split_whitespace())).unwrap();
}

/// One connection, which stays open.
pub struct HttpConnection<Stream>(BufReader<Stream>);

pub type HttpsConnection = HttpConnection<StreamOwned<ClientConnection, TcpStream>>;

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: String,
}

impl Answer {
    pub fn json(&self) -> Value {
        self.body.parse().unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

impl HttpsConnection {
    pub fn to_port(port: u16, authority: &Path) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(authority).unwrap()).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots).with_no_client_auth();
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream
            .set_nodelay(true)
            .and_then(|()| stream.set_read_timeout(Some(Duration::from_secs(90))))
            .unwrap();
        Self::over(StreamOwned::new(
            ClientConnection::new(config.into(), "127.0.0.1".try_into().unwrap()).unwrap(),
            stream,
        ))
    }
}

impl<Stream: Read + Write> HttpConnection<Stream> {
    pub fn over(stream: Stream) -> Self {
        Self(BufReader::new(stream))
    }

    /// `line` is such as `GET /v1/status`. Of a stream, only the head is read.
    pub fn ask(&mut self, line: &str, headers: &[&str], body: &str) -> Answer {
        let length = format!("content-length: {}", body.len());
        self.send(line, &[headers, &[&length]].concat(), body);
        self.answer()
    }

    pub fn send(&mut self, line: &str, headers: &[&str], body: &str) {
        let headers = String::from_iter(headers.iter().map(|header| format!("{header}\r\n")));
        let request = format!("{line} HTTP/1.1\r\nhost: 127.0.0.1\r\n{headers}\r\n{body}");
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
    }

    pub fn answer(&mut self) -> Answer {
        let status = self.line()[9..12].parse().unwrap();
        let headers =
            String::from_iter(std::iter::repeat_with(|| self.line()).take_while(|line| line != "\r\n"))
                .to_lowercase();
        let length = headers.lines().find_map(|line| line.strip_prefix("content-length: "));
        let body = self.take(length.map_or(0, |length| length.parse().unwrap()));
        Answer { status, headers, body }
    }

    /// The next piece of a stream. `None` at its end.
    pub fn chunk(&mut self) -> Option<String> {
        let length = usize::from_str_radix(self.line().trim(), 16).unwrap();
        Some(self.take(length + 2)).filter(|_| length > 0)
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.0.read_line(&mut line).unwrap() > 0, "the server has closed the connection");
        line
    }

    fn take(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }
}
