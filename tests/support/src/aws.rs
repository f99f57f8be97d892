//! Two AWS emulators on loopback: moto for EC2, whose offerings the other lacks, and ministack for the rest.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use crate::command::{input, installed, isolated, output_of, tool};
use crate::process::{Process, SERVER_POLL, START_TIMEOUT, ServerFolder, free_port, start_with_retries};

pub const REGION: &str = "us-west-2";
pub const ROLE: &str = "arn:aws:iam::000000000000:role/any";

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
    pub fn call(&self, service: &str, operation: &str, request: Value) -> Value {
        match self.try_call(service, operation, request) {
            Ok(answer) => answer,
            Err(error) => panic!("{service} {operation}: {error}"),
        }
    }

    pub fn try_call(&self, service: &str, operation: &str, request: Value) -> Result<Value, String> {
        let mut python = isolated(installed("python/moto_server/bin/python"), self.moto.folder.path());
        python.env("AWS_DEFAULT_REGION", REGION).envs(self.environment());
        python.args(["-c", BOTO_CALL, service, operation]).stdin(input(request.to_string()));
        Ok(output_of(&mut python)?.parse().unwrap())
    }
}

struct Emulator {
    // Fields drop in this order: the process before its folder.
    _process: Process,
    folder: ServerFolder,
    port: u16,
}

impl Emulator {
    fn start(program: &str, health_path: &str, configure: impl Fn(&mut Command, &str)) -> Self {
        start_with_retries(program, || {
            let (folder, port) = (ServerFolder::new("aws"), free_port());
            let mut command = tool(program, folder.path());
            command.env("PATH", "/usr/bin:/bin").env("TMPDIR", folder.path());
            configure(&mut command, &port.to_string());
            let mut process = Process::spawn_logged(&mut command, &folder.path().join("log"));
            process.wait_until(SERVER_POLL, || is_healthy(port, health_path).unwrap_or(false))?;
            Ok(Self { _process: process, folder, port })
        })
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

fn is_healthy(port: u16, path: &str) -> std::io::Result<bool> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(START_TIMEOUT))?;
    stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n").as_bytes())?;
    let mut status = [0; 12];
    stream.read_exact(&mut status)?;
    Ok(status.ends_with(b"200"))
}
