//! Reads an EKS cluster's log from CloudWatch. Late events sort into the past, so that is read again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc::Sender;
use wherefore_audit::read_record;
use wherefore_aws::audit_logs::{LogPage, read_cluster_log};
use wherefore_aws::{Account, Accounts};
use wherefore_model::{AwsCredentials, ProviderError};

use super::cluster::Batch;

pub const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// How far before the newest event each poll starts.
const USUAL_REACH: SignedDuration = SignedDuration::from_mins(1);
const LONG_REACH: SignedDuration = SignedDuration::from_mins(15);
const LONG_REACH_INTERVAL: Duration = Duration::from_secs(30);
/// The account's quota can be as low as five calls a second.
const PAGE_SPACING: Duration = Duration::from_millis(500);

struct Reader<'a> {
    account: Account,
    cluster: &'a str,
    batches: &'a Sender<Batch>,
    /// The ids of the events that may be listed again, with their times.
    known: HashMap<String, i64>,
    newest: Timestamp,
}

impl Reader<'_> {
    async fn poll(&mut self, reach: SignedDuration) -> Result<(), ProviderError> {
        let (from, mut token) = (self.newest - reach, None);
        loop {
            let LogPage { events, next_token } =
                read_cluster_log(&self.account, self.cluster, from, token.as_deref()).await?;
            let mut records = Vec::new();
            for event in events {
                if self.known.insert(event.event_id, event.timestamp).is_none() {
                    read_record(event.message.as_bytes(), &mut |record| records.push(record));
                    let time = Timestamp::from_millisecond(event.timestamp).unwrap_or_default();
                    self.newest = self.newest.max(time.min(Timestamp::now()));
                }
            }
            let _ = self.batches.send(Batch { records, ..Batch::default() }).await;
            let oldest = (self.newest - LONG_REACH).as_millisecond();
            self.known.retain(|_, time| *time >= oldest);
            if next_token.is_none() || next_token == token {
                return Ok(());
            }
            token = next_token;
            tokio::time::sleep(PAGE_SPACING).await;
        }
    }
}

pub async fn read(region: &str, cluster: &str, since: Timestamp, batches: Sender<Batch>) {
    let report = async |problem: String| {
        let _ = batches.send(Batch { problem: Some(problem), ..Batch::default() }).await;
    };
    let account = loop {
        match Accounts::default().identify(region, &AwsCredentials::default()).await {
            Ok(account) => break account,
            Err(error) => report(wherefore_model::Error::from(error).message).await,
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    };
    let mut reader = Reader { account, cluster, batches: &batches, known: HashMap::new(), newest: since };
    let mut reached_far = None::<Instant>;
    loop {
        let reaches_far = reached_far.is_none_or(|last| last.elapsed() >= LONG_REACH_INTERVAL);
        match reader.poll(if reaches_far { LONG_REACH } else { USUAL_REACH }).await {
            Ok(()) if reaches_far => reached_far = Some(Instant::now()),
            Ok(()) => {}
            Err(error) => report(error.message).await,
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
