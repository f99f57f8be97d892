//! What it costs to refuse a document that would take a hundred times its length once parsed.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::measure::{folder_on_disk, peak_resident, timed};
use crate::support::program::Program;
use crate::support::table::{heading, memory, row, time, verdict};

const DOCUMENT_BYTES: usize = 12_000_000;
const TARGET_MEBIBYTES: f64 = 150.0;
const MEMORY_POLL: Duration = Duration::from_millis(1);
const REFUSAL: &str = "larger than 3 MiB";

pub fn report() {
    let home = folder_on_disk();
    let maps = |one: &str| one.repeat(DOCUMENT_BYTES / one.len());
    let json = format!(
        r#"{{"apiVersion":"v1","kind":"ConfigMap","metadata":{{"name":"big"}},"data":[{}{{}}]}}"#,
        maps(r#"{"a":1},"#)
    );
    let yaml =
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: big}}\ndata:\n{}", maps("- a: 1\n"));
    heading(&["A 12 MB document of tiny maps, refused", "Peak memory", "Time", "Target", ""]);
    for (label, (peak, seconds)) in [
        ("On the socket", on_socket(home.path(), &json)),
        ("From a JSON file", from_file(home.path(), "big.json", &json)),
        ("From a YAML file", from_file(home.path(), "big.yaml", &yaml)),
    ] {
        let target = format!("under {}", memory(TARGET_MEBIBYTES));
        row(&[label, &memory(peak), &time(seconds), &target, verdict(peak < TARGET_MEBIBYTES)]);
    }
}

fn on_socket(home: &Path, document: &str) -> (f64, f64) {
    let daemon = Program::built().daemon(home);
    let location = json!({"kind": "directory", "path": home.canonicalize().unwrap().join("out")});
    let manifest = format!(r#"{{"object":{document},"source":{{"file":"big.json","line":1}}}}"#);
    let body = format!(r#"{{"manifests":[{manifest}],"default_namespace":"default","location":{location}}}"#);
    let head =
        format!("POST /v1/apply HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    let (mut stream, mut answer) =
        (UnixStream::connect(home.join("state/wherefore.sock")).unwrap(), String::new());
    let seconds = timed(|| {
        stream.write_all((head + &body).as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
    });
    assert!(answer.contains(REFUSAL), "{answer:.500}");
    (peak_resident(daemon.id()).unwrap(), seconds)
}

fn from_file(home: &Path, name: &str, text: &str) -> (f64, f64) {
    fs::write(home.join(name), text).unwrap();
    let mut command = Program::built().command(home, &format!("apply -f {name} --target dir:out"));
    let (started, mut peak) = (Instant::now(), 0.0);
    let mut client = command.stderr(Stdio::piped()).spawn().unwrap();
    while client.try_wait().unwrap().is_none() {
        peak = peak_resident(client.id()).unwrap_or(peak);
        std::thread::sleep(MEMORY_POLL);
    }
    let seconds = started.elapsed().as_secs_f64();
    let error = String::from_utf8(client.wait_with_output().unwrap().stderr).unwrap();
    assert!(error.contains(REFUSAL), "{error:.500}");
    (peak, seconds)
}
