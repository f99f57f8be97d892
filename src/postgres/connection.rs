//! One connection, which is made when it is needed and dropped at any doubt.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Mutex, Notify};
use tokio::task::JoinHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, NoTls, Row, Socket};
use wherefore_model::{Class, Error, Result};

use crate::Settings;

pub const CHANNEL: &str = "wherefore";
const NO_JOURNAL: &str = "it has no journal";

pub type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub struct Connection {
    settings: Arc<Settings>,
    /// If it listens for commits.
    notified: Option<Arc<Notify>>,
    /// One statement at a time, so that our own never wait for each other's locks.
    session: Mutex<Option<Session>>,
}

struct Session {
    client: Client,
    driver: JoinHandle<()>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Connection {
    pub fn new(settings: Arc<Settings>, notified: Option<Arc<Notify>>) -> Self {
        Self { settings, notified, session: Mutex::default() }
    }

    /// After a failure, the statement may have taken effect, or may do so yet.
    pub async fn query(
        &self,
        statement: &str,
        parameters: &[Parameter<'_>],
        limit: Duration,
    ) -> Result<Vec<Row>> {
        let exchange = async {
            let mut slot = self.session.lock().await;
            let session = match slot.take().filter(|session| !session.client.is_closed()) {
                Some(session) => session,
                None => self.connect().await?,
            };
            let rows = session.client.query_typed(statement, parameters).await.map_err(explain)?;
            *slot = Some(session);
            Ok(rows)
        };
        let answer = tokio::time::timeout(limit, exchange).await;
        answer.unwrap_or_else(|_| Err(outage(format!("no answer in {:.1} seconds", limit.as_secs_f32()))))
    }

    async fn connect(&self) -> Result<Session> {
        let mut config = self.settings.config()?;
        if config.get_connect_timeout().is_none() && config.get_hosts().len() > 1 {
            // A host that has vanished must leave time for the next.
            config.connect_timeout(Duration::from_secs(2));
        }
        let session = match self.settings.tls.clone() {
            Some(tls) => self.drive(config.connect(tls).await.map_err(explain)?),
            None => self.drive(config.connect(NoTls).await.map_err(explain)?),
        };
        if self.notified.is_some() {
            // Some poolers refuse it, and others deliver nothing. Polling makes up for both.
            let _ = session.client.batch_execute(&format!("LISTEN {CHANNEL}")).await;
        }
        Ok(session)
    }

    fn drive<Stream>(
        &self,
        (client, mut connection): (Client, tokio_postgres::Connection<Socket, Stream>),
    ) -> Session
    where
        Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let notified = self.notified.clone();
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) =
                futures::future::poll_fn(|context| connection.poll_message(context)).await
            {
                if let (AsyncMessage::Notification(_), Some(notified)) = (message, &notified) {
                    notified.notify_one();
                }
            }
        });
        Session { client, driver }
    }
}

pub fn outage(cause: impl std::fmt::Display) -> Error {
    Error::new(Class::Busy, format!("the database cannot be used: {cause}"))
}

pub fn lacks_tables(error: &Error) -> bool {
    error.message.ends_with(NO_JOURNAL)
}

/// What waiting does not mend has the class `Input`.
fn explain(error: tokio_postgres::Error) -> Error {
    let lasting = |cause: &str, hint: &str| Error { class: Class::Input, ..outage(cause) }.hint(hint);
    let Some(refusal) = error.as_db_error() else {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        return match &cause {
            _ if cause.contains("certificate") => lasting(
                &cause,
                "journal-ca-file names the authority that signed its certificate, which must be for that host name",
            ),
            _ if cause.contains("does not support TLS") => lasting(
                &cause,
                "turn ssl on in the server; only on loopback can sslmode=disable do without it",
            ),
            _ if cause.contains("password missing") => lasting(&cause, "pass --journal-password-file FILE"),
            _ if cause.contains("does not allow writes") => {
                outage("none of its hosts that can be reached takes writes")
                    .hint("start its primary, or promote a replica")
            }
            _ => outage(cause),
        };
    };
    let (code, message) = (refusal.code(), refusal.message());
    match *code {
        SqlState::UNDEFINED_TABLE if message.contains("\"journal\"") => outage(NO_JOURNAL),
        SqlState::UNDEFINED_TABLE | SqlState::UNDEFINED_COLUMN | SqlState::DUPLICATE_TABLE => {
            lasting(message, "its tables are not wherefore's; give each history an empty database or schema")
        }
        SqlState::INSUFFICIENT_PRIVILEGE | SqlState::INVALID_SCHEMA_NAME => {
            lasting(message, "make the user the owner of the database")
        }
        SqlState::LOCK_NOT_AVAILABLE => outage("another session holds a lock on the journal")
            .hint("end that session's transaction; pg_stat_activity shows it"),
        SqlState::INVALID_CATALOG_NAME => lasting(message, "create it; wherefore makes only its tables"),
        // PgBouncer has one code for all that it refuses.
        _ if code.code().starts_with("28") || message.contains("authentication failed") => {
            lasting(message, "check the user, the password and pg_hba.conf")
        }
        _ => outage(message),
    }
}
