//! Serves a folder over HTTPS on loopback, to one user: its git repositories, and its files as a chart repository or
//! an OCI registry has them.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Response, StatusCode, Uri};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::command::{input, isolated};
use crate::tls::{CERTIFICATE, KEY, make_certificate};

pub const PASSWORD: &str = "correct-horse";
/// What is in this folder needs no password.
pub const PUBLIC: &str = "public";
const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct HttpsServer {
    _runtime: Runtime,
    folder: TempDir,
    address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

impl HttpsServer {
    pub fn start() -> Self {
        let (folder, runtime) = (TempDir::new().unwrap(), Runtime::new().unwrap());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, requests) = (listener.local_addr().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let (root, seen) = (folder.path().join("served"), requests.clone());
        let handler = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            seen.lock().unwrap().push(uri.path().to_owned());
            let answer = tokio::task::spawn_blocking(move || answer(&root, &method, &uri, &headers, &body));
            answer.await.unwrap().map(axum::body::Body::from)
        };
        let listener = TlsListener { listener, acceptor: acceptor(folder.path()) };
        runtime.spawn(async { axum::serve(listener, axum::Router::new().fallback(handler)).await });
        std::fs::write(folder.path().join("credentials"), format!("https://reader:{PASSWORD}@{address}\n"))
            .unwrap();
        Self { _runtime: runtime, folder, address, requests }
    }

    /// With its port.
    pub fn host(&self) -> String {
        self.address.to_string()
    }

    /// Where to put what is served at `path`.
    pub fn served(&self, path: &str) -> PathBuf {
        let file = self.folder.path().join("served").join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        file
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join(CERTIFICATE)
    }

    pub fn credentials(&self) -> PathBuf {
        self.folder.path().join("credentials")
    }

    /// The paths that were asked for.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    /// As `oci://HOST/charts/NAME:VERSION`.
    pub fn push_chart(&self, name: &str, version: &str, archive: &[u8]) {
        let put = |path: String, bytes: &[u8]| {
            std::fs::write(self.served(&format!("v2/charts/{name}/{path}")), bytes).unwrap();
        };
        let blob = |media_type: &str, bytes: &[u8]| {
            put(format!("blobs/{}", digest(bytes)), bytes);
            json!({"mediaType": format!("application/vnd.cncf.helm.{media_type}"), "digest": digest(bytes), "size": bytes.len()})
        };
        let config = json!({"apiVersion": "v2", "name": name, "version": version}).to_string();
        let manifest = json!({
            "schemaVersion": 2,
            "config": blob("config.v1+json", config.as_bytes()),
            "layers": [blob("chart.content.v1.tar+gzip", archive)],
        });
        let manifest = manifest.to_string().into_bytes();
        [version.into(), digest(&manifest)].iter().for_each(|it| put(format!("manifests/{it}"), &manifest));
    }
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

fn answer(root: &Path, method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Response<Vec<u8>> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let (response, path) = (Response::builder(), uri.path());
    if !path.starts_with(&format!("/{PUBLIC}/"))
        && header("authorization")
            != format!("Basic {}", BASE64_STANDARD.encode(format!("reader:{PASSWORD}")))
    {
        let refusal =
            response.status(StatusCode::UNAUTHORIZED).header("www-authenticate", r#"Basic realm="test""#);
        return refusal.body(Vec::new()).unwrap();
    }
    if path.ends_with("/info/refs") || path.ends_with("/git-upload-pack") {
        let mut backend = isolated("git", root);
        backend.arg("http-backend").env("GIT_PROJECT_ROOT", root).stdin(input(body)).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REQUEST_METHOD", method.as_str()),
            ("PATH_INFO", path),
            ("QUERY_STRING", uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ]);
        let output = backend.output().unwrap().stdout;
        let (head, rest) = output.split_at(output.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
        let fields = str::from_utf8(head).unwrap().lines().filter_map(|line| line.split_once(": "));
        let response = fields.fold(response, |response, (name, value)| match name {
            "Status" => response.status(&value[..3]),
            _ => response.header(name, value),
        });
        return response.body(rest.into()).unwrap();
    }
    let Ok(file) = std::fs::read(root.join(&path[1..])) else {
        return response.status(StatusCode::NOT_FOUND).body(Vec::new()).unwrap();
    };
    let media_type = if path.contains("/manifests/") { OCI_MANIFEST } else { "application/octet-stream" };
    response
        .header("content-type", media_type)
        .header("docker-content-digest", digest(&file))
        .body(file)
        .unwrap()
}

fn acceptor(folder: &Path) -> TlsAcceptor {
    make_certificate(folder);
    let certificate = CertificateDer::from_pem_file(folder.join(CERTIFICATE)).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join(KEY)).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let versions =
        rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = versions.unwrap().with_no_client_auth().with_single_cert(vec![certificate], key);
    Arc::new(config.unwrap()).into()
}

struct TlsListener {
    listener: TcpListener,
    acceptor: TlsAcceptor,
}

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            let (stream, peer) = self.listener.accept().await.unwrap();
            if let Ok(stream) = self.acceptor.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        self.listener.local_addr()
    }
}
