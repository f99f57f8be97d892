//! Two AWS emulators on loopback: moto for EC2, whose offerings the other lacks, and ministack for the rest.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde_json::Value;

pub const REGION: &str = "us-west-2";
pub const ROLE: &str = "arn:aws:iam::000000000000:role/any";

const START_ATTEMPTS: usize = 3;
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Runs a server until its own input closes, that is, until the test process ends or drops it.
const KEEPER: &str = r#"
"$@" </dev/null & server=$!
read -r _
kill -KILL "$server"; wait "$server"; rm -rf "$HOME"
"#;

const BOTO_CALL: &str = r#"
import json, sys, boto3, botocore
service, operation = sys.argv[1:]
answer = getattr(boto3.client(service), botocore.xform_name(operation))(**json.load(sys.stdin))
del answer["ResponseMetadata"]
json.dump(answer, sys.stdout, default=str)
"#;

pub struct Aws {
    ministack: Emulator,
    moto: Emulator,
}

impl Aws {
    /// The one account that the tests of this process share.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Aws> = OnceLock::new();
        SHARED.get_or_init(|| Self {
            ministack: Emulator::start("ministack", "/_ministack/health", |command, port| {
                command.env("GATEWAY_PORT", port).env("BIND_HOST", "127.0.0.1");
                command.env("SFTP_ENABLED", "0").env("IOT_MTLS_ENABLED", "0");
            }),
            moto: Emulator::start("moto_server", "/moto-api/data.json", |command, port| {
                command.args(["--host", "127.0.0.1", "--port", port]);
            }),
        })
    }

    /// Leads an AWS client to the emulators, and to nothing else.
    pub fn environment(&self) -> Vec<(String, String)> {
        let variables = [
            ("AWS_ENDPOINT_URL", self.ministack.url()),
            ("AWS_ENDPOINT_URL_EC2", self.moto.url()),
            ("AWS_ACCESS_KEY_ID", "test".into()),
            ("AWS_SECRET_ACCESS_KEY", "test".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ];
        variables.map(|(name, value)| (name.into(), value)).into()
    }

    /// One call in [`REGION`], such as `call("cloudformation", "DescribeStacks", json!({"StackName": "a"}))`.
    #[track_caller]
    pub fn call(&self, service: &str, operation: &str, input: Value) -> Value {
        match self.try_call(service, operation, input) {
            Ok(answer) => answer,
            Err(error) => panic!("{service} {operation}: {error}"),
        }
    }

    pub fn try_call(&self, service: &str, operation: &str, input: Value) -> Result<Value, String> {
        let mut stdin = tempfile::tempfile().unwrap();
        write!(stdin, "{input}").unwrap();
        stdin.rewind().unwrap();
        let mut python = Command::new(tool("python/moto_server/bin/python"));
        python.env_clear().env("HOME", &self.moto.folder).env("AWS_DEFAULT_REGION", REGION);
        python.envs(self.environment()).args(["-c", BOTO_CALL, service, operation]).stdin(stdin);
        let output = python.output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        Ok(serde_json::from_slice(&output.stdout).unwrap())
    }
}

struct Emulator {
    keeper: Child,
    folder: PathBuf,
    port: u16,
}

impl Emulator {
    fn start(program: &str, health_path: &str, configure: impl Fn(&mut Command, &str)) -> Self {
        let mut log = String::new();
        // Another process can take a port between our finding it free and the server binding it.
        for _ in 0..START_ATTEMPTS {
            let emulator = Self::spawn(program, &configure);
            let deadline = Instant::now() + START_TIMEOUT;
            while Instant::now() < deadline && !emulator.log().contains("already in use") {
                if emulator.answers(health_path).unwrap_or(false) {
                    return emulator;
                }
                std::thread::sleep(Duration::from_millis(100));
            }
            log = emulator.log();
        }
        panic!("{program} did not start:\n{log}");
    }

    fn spawn(program: &str, configure: impl Fn(&mut Command, &str)) -> Self {
        let folder = tempfile::Builder::new().prefix("wherefore-aws-").tempdir().unwrap().keep();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let log = File::create(folder.join("log")).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", KEEPER, "keeper"]).arg(tool(&format!("bin/{program}"))).current_dir(&folder);
        shell.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", &folder).env("TMPDIR", &folder);
        shell.env("AWS_EC2_METADATA_DISABLED", "true");
        configure(&mut shell, &port.to_string());
        // In a group of its own, it survives the Ctrl-C that ends the tests.
        shell.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        Self { keeper: shell.spawn().unwrap(), folder, port }
    }

    fn answers(&self, path: &str) -> std::io::Result<bool> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(START_TIMEOUT))?;
        stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n").as_bytes())?;
        let mut status = [0; 12];
        stream.read_exact(&mut status)?;
        Ok(status.ends_with(b"200"))
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }
}

impl Drop for Emulator {
    /// Waiting closes the keeper's input first.
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}

fn tool(path: &str) -> PathBuf {
    let tool = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools").join(path);
    assert!(tool.exists(), "{} is missing: run scripts/install-tools", tool.display());
    tool
}
