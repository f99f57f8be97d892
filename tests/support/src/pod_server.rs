//! A scripted API server that only lists and watches Pods, far faster than a real one takes them.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::eventually;

pub const NAMESPACE: &str = "batch";

#[derive(Clone)]
pub struct PodServer(Arc<Mutex<Script>>);

#[derive(Default)]
struct Script {
    /// As JSON, by name.
    pods: BTreeMap<String, String>,
    version: u64,
    watch: Option<TcpStream>,
    listings: usize,
}

/// Each of the settings adds about 45 bytes.
pub fn pod(name: &str, settings: usize) -> Value {
    let setting = |number| json!({"name": format!("SETTING_{number}"), "value": format!("value-{number}")});
    let container = json!({"name": "app", "env": Vec::from_iter((0..settings).map(setting))});
    let metadata = json!({"name": name, "namespace": NAMESPACE, "uid": format!("uid-{name}")});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}})
}

impl PodServer {
    /// Writes the file `kubeconfig` in `home`.
    pub fn start(home: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "pods",
            "contexts": [{"name": "pods", "context": {"cluster": "pods", "user": "pods"}}],
            "users": [{"name": "pods", "user": {}}],
            "clusters": [{"name": "pods", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        });
        std::fs::write(home.join("kubeconfig"), kubeconfig.to_string()).unwrap();
        let server = Self(Arc::new(Mutex::new(Script { version: 1, ..Script::default() })));
        let accepting = server.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let server = accepting.clone();
                std::thread::spawn(move || server.serve(&connection));
            }
        });
        server
    }

    /// Creates or changes it.
    pub fn put(&self, mut pod: Value) {
        let mut script = self.script();
        script.version += 1;
        pod["metadata"]["resourceVersion"] = script.version.to_string().into();
        let (name, pod) = (pod["metadata"]["name"].as_str().unwrap().to_owned(), pod.to_string());
        let is_new = script.pods.insert(name, pod.clone()).is_none();
        script.send(if is_new { "ADDED" } else { "MODIFIED" }, &pod);
    }

    pub fn delete(&self, name: &str) {
        let mut script = self.script();
        script.version += 1;
        let mut pod: Value = serde_json::from_str(&script.pods.remove(name).unwrap()).unwrap();
        pod["metadata"]["resourceVersion"] = script.version.to_string().into();
        script.send("DELETED", &pod.to_string());
    }

    /// Ends the watch with 410, so that its client lists again.
    pub fn expire_watch(&self) {
        let mut script = self.script();
        script.send("ERROR", &json!({"kind": "Status", "code": 410, "reason": "Expired"}).to_string());
        script.watch = None;
    }

    /// Returns when the server has served this many whole listings, and a watch has followed the last.
    pub fn await_watch(&self, listings: usize) {
        eventually("the Pods are watched", || {
            let script = self.script();
            script.listings >= listings && script.watch.is_some()
        });
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap()
    }

    fn serve(&self, mut connection: &TcpStream) -> io::Result<()> {
        let mut lines = BufReader::new(connection).lines().map_while(Result::ok);
        while let Some(request) = lines.next() {
            lines.by_ref().take_while(|header| !header.is_empty()).for_each(drop);
            let address = request.split(' ').nth(1).unwrap_or_default();
            let (path, query) = address.split_once('?').unwrap_or((address, ""));
            let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
            if query.contains_key("watch") {
                let mut script = self.script();
                connection.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")?;
                script.watch = Some(connection.try_clone()?);
                return Ok(());
            }
            let body = match path {
                "/api/v1/pods" => self.script().page(&query),
                "/api/v1" => {
                    json!({"resources": [{"name": "pods", "kind": "Pod", "namespaced": true}]}).to_string()
                }
                "/api/v1/namespaces/kube-system" => json!({"metadata": {"uid": "pod-server"}}).to_string(),
                _ => json!({"groups": []}).to_string(),
            };
            let answer = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            connection.write_all(answer.as_bytes())?;
        }
        Ok(())
    }
}

impl Script {
    /// It waits while the client does not read.
    fn send(&mut self, change: &str, object: &str) {
        let line = format!("{{\"type\":\"{change}\",\"object\":{object}}}\n");
        let chunk = format!("{:x}\r\n{line}\r\n", line.len());
        self.watch.take_if(|watch| watch.write_all(chunk.as_bytes()).is_err());
    }

    fn page(&mut self, query: &HashMap<String, String>) -> String {
        let limit = query.get("limit").map_or(usize::MAX, |limit| limit.parse().unwrap());
        let mut rest = self.pods.range(query.get("continue").cloned().unwrap_or_default()..);
        let items = Vec::from_iter(rest.by_ref().take(limit).map(|(_, pod)| pod.as_str())).join(",");
        let next = rest.next().map(|(name, _)| name.clone()).unwrap_or_default();
        // A page of one only asks for the version.
        if next.is_empty() && limit > 1 {
            (self.listings, self.watch) = (self.listings + 1, None);
        }
        let metadata = json!({"resourceVersion": self.version.to_string(), "continue": next});
        format!("{{\"kind\":\"PodList\",\"metadata\":{metadata},\"items\":[{items}]}}")
    }
}
