//! A real PostgreSQL on loopback.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid};

use crate::command::{input, installed, isolated, output_of, tool};
use crate::eventually;
use crate::process::{Process, SERVER_POLL, ServerFolder, free_port, start_with_retries};
use crate::tls::{CERTIFICATE, KEY, make_certificate};

pub const PASSWORD: &str = "zebra-of-the-database";

pub struct Postgres {
    server: Mutex<Option<Process>>,
    folder: ServerFolder,
    pub port: u16,
}

/// An empty one, which the user `wherefore` owns.
#[derive(Clone)]
pub struct Database {
    pub name: String,
    /// Where daemons are sent, which may be a proxy.
    pub port: u16,
    socket: PathBuf,
    own_port: u16,
}

/// PostgreSQL and PgBouncer refuse to run as root. In a namespace root has another id, and keeps its files.
fn unprivileged(program: impl AsRef<std::ffi::OsStr>, folder: &ServerFolder) -> Command {
    if !Uid::effective().is_root() {
        return isolated(program, folder.path());
    }
    let mut command = isolated("unshare", folder.path());
    command.args(["--user", "--map-user=1", "--map-group=1"]).arg(program);
    command
}

fn run(program: &str, folder: &ServerFolder, arguments: &str) -> Result<String, String> {
    output_of(unprivileged(installed(&format!("bin/{program}")), folder).args(arguments.split(' ')))
}

impl Postgres {
    /// It syncs nothing, which only a power cut would show.
    pub fn start() -> Self {
        Self::start_with("fsync = off")
    }

    pub fn start_with(settings: &str) -> Self {
        let server = start_with_retries("PostgreSQL", || {
            let folder = ServerFolder::new("postgres");
            run(
                "initdb",
                &folder,
                "-D data -U admin --auth-local=trust --auth-host=scram-sha-256 --no-sync --no-locale -E UTF8",
            )?;
            make_certificate(&folder.path().join("data"));
            let all =
                format!("ssl = on\nssl_cert_file = '{CERTIFICATE}'\nssl_key_file = '{KEY}'\n{settings}\n");
            fs::write(folder.path().join("data/postgresql.auto.conf"), all).unwrap();
            Self::on(folder)
        });
        server.sql(&format!("CREATE USER wherefore PASSWORD '{PASSWORD}'"));
        server
    }

    fn on(folder: ServerFolder) -> Result<Self, String> {
        let server = Self { server: Mutex::default(), folder, port: free_port() };
        server.try_start_server().map(|()| server)
    }

    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Postgres> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    /// A streaming replica. If it is synchronous, no commit is acknowledged before it has it.
    pub fn replica(&self, is_synchronous: bool) -> Self {
        let replica = start_with_retries("the replica", || {
            let (folder, socket) = (ServerFolder::new("replica"), self.folder.path().display());
            run(
                "pg_basebackup",
                &folder,
                &format!("-D data -R -N -c fast -U admin -h {socket} -p {}", self.port),
            )?;
            Self::on(folder)
        });
        if is_synchronous {
            self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
            self.sql("SELECT pg_reload_conf()");
            eventually("it is synchronous", || {
                self.sql("SELECT sync_state FROM pg_stat_replication") == "sync"
            });
        }
        replica
    }

    pub fn promote(&self) {
        assert_eq!(self.sql("SELECT pg_promote()"), "t");
    }

    /// As in a crash.
    pub fn stop_server(&self) {
        if let Some(mut server) = self.server.lock().unwrap().take() {
            kill(Pid::from_raw(server.id().cast_signed()), Signal::SIGQUIT).unwrap();
            eventually("PostgreSQL has ended", || server.exit_status().is_some());
        }
    }

    pub fn start_server(&self) {
        self.try_start_server().unwrap_or_else(|failure| panic!("{failure}"));
    }

    fn try_start_server(&self) -> Result<(), String> {
        let mut command = unprivileged(installed("bin/postgres"), &self.folder);
        command
            .args(["-D", "data", "-h", "127.0.0.1", "-p", &self.port.to_string(), "-k"])
            .arg(self.folder.path());
        command.args(["-c", "shared_buffers=32MB", "-c", "dynamic_shared_memory_type=mmap"]);
        let mut server = Process::spawn_logged(&mut command, &self.folder.path().join("log"));
        server.wait_until(SERVER_POLL, || self.database_named("postgres").try_sql("SELECT 1").is_ok())?;
        *self.server.lock().unwrap() = Some(server);
        Ok(())
    }

    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        self.database_named("postgres").sql(statement)
    }

    pub fn database(&self) -> Database {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("journal{}", MADE.fetch_add(1, Ordering::Relaxed));
        self.sql(&format!("CREATE DATABASE {name} OWNER wherefore"));
        self.database_named(&name)
    }

    pub fn database_named(&self, name: &str) -> Database {
        Database {
            name: name.into(),
            port: self.port,
            socket: self.folder.path().into(),
            own_port: self.port,
        }
    }

    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("data").join(CERTIFICATE)
    }

    /// The system's `pgbouncer`, in transaction mode, with its port. Its clients share two sessions.
    pub fn pooler(&self) -> (impl Sized + use<>, u16) {
        start_with_retries("PgBouncer", || {
            let (folder, port) = (ServerFolder::new("pgbouncer"), free_port());
            let settings = format!(
                "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
                unix_socket_dir =\npool_mode = transaction\ndefault_pool_size = 2\nauth_type = scram-sha-256\nauth_file = users\n",
                self.port
            );
            fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
            fs::write(folder.path().join("users"), format!("\"wherefore\" \"{PASSWORD}\"\n")).unwrap();
            let log = folder.path().join("log");
            let mut pooler =
                Process::spawn_logged(unprivileged("pgbouncer", &folder).arg("pgbouncer.ini"), &log);
            pooler.wait_until(SERVER_POLL, || crate::process::read_log(&log).contains("process up"))?;
            Ok(((pooler, folder), port))
        })
    }
}

impl Drop for Postgres {
    /// A kill would leave its shared memory behind.
    fn drop(&mut self) {
        self.stop_server();
    }
}

impl Database {
    pub fn url(&self) -> String {
        format!("postgres://wherefore:{PASSWORD}@127.0.0.1:{}/{}?sslmode=disable", self.port, self.name)
    }

    pub fn socket_url(&self) -> String {
        format!("postgres://wherefore@/{}?host={}&port={}", self.name, self.socket.display(), self.own_port)
    }

    pub fn through(&self, port: u16) -> Self {
        Self { port, ..self.clone() }
    }

    fn client(&self, program: &str) -> Command {
        let mut client = tool(program, &self.socket);
        client
            .args(["-U", "admin", "-d", &self.name, "-p", &self.own_port.to_string(), "-h"])
            .arg(&self.socket);
        client
    }

    fn try_sql(&self, statements: &str) -> Result<String, String> {
        let output =
            output_of(self.client("psql").args(["-qAt", "-v", "ON_ERROR_STOP=1"]).stdin(input(statements)));
        output.map(|rows| rows.trim_end().into())
    }

    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.try_sql(statements).unwrap_or_else(|failure| panic!("{statements}: {failure}"))
    }

    /// Statements that put it back as it is now, in one transaction.
    pub fn dump(&self) -> String {
        format!(
            "BEGIN;\n{}\nCOMMIT;",
            output_of(self.client("pg_dump").args(["--clean", "--if-exists"])).unwrap()
        )
    }
}
