//! The lease, which runs on the database's clock. Its holder counts from before it asked, and so gives it up first.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use tokio::sync::watch;
use tokio_postgres::types::Type;
use wherefore_model::leadership::{HttpsAddress, Lease, Position, Problem};
use wherefore_model::provider::lock;
use wherefore_model::{Class, Error, Result, Seq};

use crate::Postgres;
use crate::connection::{CHANNEL, Parameter};
use crate::database::{BOUNDS_ITS_WAIT, IS_DURABLE, TIMEOUT, number};

const RENEWALS_PER_LEASE: u32 = 5;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// It changes nothing, and takes the row's lock as every write does.
pub const AS_IT_IS: &str = "term = term";
/// Both change when a dump is restored.
const ORIGIN: &str =
    "(SELECT system_identifier FROM pg_control_system()) || '/' || current_database() || '/' || tableoid";

pub struct Claimant {
    /// Tells this process from every other.
    pub process: String,
    /// The one that had our state folder before us, and so has ended.
    pub earlier_process: String,
    /// For people.
    pub name: String,
    pub address: Box<dyn Fn() -> Option<HttpsAddress> + Send + Sync>,
    /// For the standbys to show.
    pub problems: Box<dyn Fn() -> Vec<Problem> + Send + Sync>,
    pub lease: Duration,
}

impl Claimant {
    pub fn is(&self, process: &str) -> bool {
        !process.is_empty() && (process == self.process || process == self.earlier_process)
    }

    fn address(&self) -> Option<String> {
        (self.address)().map(|address| serde_json::json!(address).to_string())
    }
}

pub struct HeldLease {
    pub(crate) database: Arc<Postgres>,
    claimant: Arc<Claimant>,
    pub term: u64,
    /// Since the machine started.
    until: Mutex<Duration>,
    /// The last event that the database is known to have had.
    pub(crate) head: Mutex<Seq>,
    ended: watch::Sender<Option<Error>>,
}

/// Unlike `Instant`, it counts the time for which the machine was suspended.
fn since_boot() -> Duration {
    clock_gettime(ClockId::CLOCK_BOOTTIME).map_or(Duration::MAX, Into::into)
}

impl HeldLease {
    /// `None` if the term is no longer the one that was `seen`, or if another has the lease. `is_moving_in` takes it
    /// from one who has recorded nothing.
    pub async fn claim(
        database: &Arc<Postgres>,
        claimant: &Arc<Claimant>,
        seen: u64,
        is_moving_in: bool,
    ) -> Result<Option<Arc<Self>>> {
        // Only the last holder can tell that a database in a new place has lost nothing, and is no second one.
        let statement = format!(
            "WITH held AS (UPDATE journal SET term = term + 1, process = $2, holder = $4, address = $5, problems = NULL, origin = {ORIGIN},
                lease_until = clock_timestamp() + make_interval(secs => $6),
                inert_because = coalesce(inert_because, CASE WHEN head > 0 AND origin <> {ORIGIN} AND process NOT IN ($2, $3)
                    THEN 'the database was copied, restored or upgraded' END)
            WHERE term = $1 AND {IS_DURABLE} AND {BOUNDS_ITS_WAIT}
                AND CASE WHEN $7 THEN head = 0 ELSE lease_until <= clock_timestamp() OR process IN ($2, $3) END
            RETURNING term, head),
            ended AS (INSERT INTO terms SELECT $1, journal.process, held.head, false FROM journal, held)
            SELECT * FROM held"
        );
        let (asked, Claimant { process, earlier_process, name, lease, .. }) = (since_boot(), &**claimant);
        let parameters: [Parameter; _] = [
            (&seen.cast_signed(), Type::INT8),
            (process, Type::TEXT),
            (earlier_process, Type::TEXT),
            (name, Type::TEXT),
            (&claimant.address(), Type::TEXT),
            (&lease.as_secs_f64(), Type::FLOAT8),
            (&is_moving_in, Type::BOOL),
        ];
        let Some(row) = database.writer.query(&statement, &parameters, TIMEOUT).await?.pop() else {
            return Ok(None);
        };
        let held = Arc::new(Self {
            database: database.clone(),
            claimant: claimant.clone(),
            term: number(&row, "term")?,
            until: asked.saturating_add(*lease).into(),
            head: number(&row, "head")?.into(),
            ended: watch::Sender::new(None),
        });
        // What an earlier term staged never counted.
        let tidy = "tidied AS (DELETE FROM commits WHERE last > (SELECT head FROM held))";
        held.execute(AS_IT_IS, "true", &[tidy], &[], 0).await?;
        tokio::spawn(held.clone().keep_renewing());
        Ok(Some(held))
    }

    /// Resolves when the term is over, with the reason.
    pub async fn ended(&self) -> Error {
        let mut ended = self.ended.subscribe();
        loop {
            if let Err(reason) = self.check() {
                return reason;
            }
            let _ = tokio::time::timeout(self.remaining(), ended.changed()).await;
        }
    }

    /// Lets another take over at once. If that fails, the lease runs out.
    pub async fn release(&self) {
        self.end_with(Error::failed("the lease was given up"));
        let statement = format!(
            "WITH held AS (UPDATE journal SET holder = NULL, address = NULL, lease_until = clock_timestamp()
                WHERE term = $1 AND process = $2 AND {BOUNDS_ITS_WAIT} RETURNING 1)
            SELECT pg_notify('{CHANNEL}', '')::text FROM held"
        );
        let parameters: [Parameter; _] =
            [(&self.term.cast_signed(), Type::INT8), (&self.claimant.process, Type::TEXT)];
        if let Err(error) = self.database.writer.query(&statement, &parameters, TIMEOUT).await {
            tracing::debug!("the lease cannot be given up: {error}");
        }
    }

    /// For when a cluster has seen what this database lacks. It ends our term, and the next is later than that one.
    pub async fn skip_past(&self, Position { term, process, event }: &Position, reason: &str) -> Result<()> {
        let set = "term = greatest(term, $3), inert_because = coalesce(inert_because, $6)";
        let insert = "noted AS (INSERT INTO terms SELECT $3, $4, $5, true FROM held)";
        let parameters: [Parameter; _] = [
            (&term.cast_signed(), Type::INT8),
            (process, Type::TEXT),
            (&event.cast_signed(), Type::INT8),
            (&reason, Type::TEXT),
        ];
        let skipped = self.execute(set, "true", &[insert], &parameters, 0).await;
        self.end_with(Error::failed(reason));
        skipped
    }

    /// The first reason stands.
    pub(crate) fn end_with(&self, reason: Error) {
        // A client would send its change again if it were told to try again.
        let reason = Error { class: Class::Failed, ..reason };
        self.ended.send_if_modified(|ended| ended.is_none() && ended.replace(reason).is_none());
    }

    fn remaining(&self) -> Duration {
        lock(&self.until).saturating_sub(since_boot())
    }

    async fn keep_renewing(self: Arc<Self>) {
        let Claimant { lease, .. } = *self.claimant;
        let (mut pause, mut has_failed) = (lease / RENEWALS_PER_LEASE, false);
        while tokio::time::timeout(pause, self.ended()).await.is_err() {
            let (asked, head) = (since_boot(), lock(&self.head).cast_signed());
            let set =
                "lease_until = clock_timestamp() + make_interval(secs => $3), address = $4, problems = $6";
            let parameters: [Parameter; _] = [
                (&lease.as_secs_f64(), Type::FLOAT8),
                (&self.claimant.address(), Type::TEXT),
                (&head, Type::INT8),
                (&serde_json::json!((self.claimant.problems)()).to_string(), Type::TEXT),
            ];
            // An idle leader has no other way to notice that the database has lost commits.
            (pause, has_failed) = match self.execute(set, "head >= $5", &[], &parameters, 0).await {
                Ok(()) => {
                    *lock(&self.until) = asked.saturating_add(lease);
                    (lease / RENEWALS_PER_LEASE, false)
                }
                // One more try, on a new connection.
                Err(_) if !has_failed => (RETRY_PAUSE.min(pause), true),
                Err(error) => return self.end_with(error),
            };
        }
    }

    /// Updates the journal's row with `set` if the term is ours and `condition` holds. The `others` are named statements
    /// that take effect with it, and read the row from `held`. Their parameters start at `$3`.
    pub(crate) async fn execute(
        &self,
        set: &str,
        condition: &str,
        others: &[&str],
        parameters: &[Parameter<'_>],
        bytes: usize,
    ) -> Result<()> {
        self.check()?;
        let statement = format!(
            "WITH held AS (UPDATE journal SET {set}
                WHERE term = $1 AND process = $2 AND {condition} AND {IS_DURABLE} AND {BOUNDS_ITS_WAIT} RETURNING head)
            {} SELECT pg_notify('{CHANNEL}', '')::text FROM held",
            String::from_iter(others.iter().map(|other| format!(", {other}")))
        );
        let own: [Parameter; _] =
            [(&self.term.cast_signed(), Type::INT8), (&self.claimant.process, Type::TEXT)];
        let limit = (TIMEOUT + Duration::from_secs((bytes >> 20) as u64)).min(self.remaining());
        if self.database.writer.query(&statement, &[&own, parameters].concat(), limit).await?.is_empty() {
            self.end_with(Error::failed(format!(
                "the database no longer takes writes of term {}",
                self.term
            )));
        }
        self.ended.borrow().clone().map_or(Ok(()), Err)
    }
}

impl Lease for HeldLease {
    fn check(&self) -> Result<()> {
        if self.remaining().is_zero() {
            self.end_with(Error::failed(format!("the lease of term {} has run out", self.term)));
        }
        self.ended.borrow().clone().map_or(Ok(()), Err)
    }
}

impl fmt::Debug for HeldLease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "term {}", self.term)
    }
}
