//! Notices a cluster that has gone silent. An idle watch looks no different, and TCP does not see a hung proxy.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use wherefore_model::ProviderError;

use super::errors::unreachable;
use super::transport::{Request, Transport};

const INTERVAL: Duration = Duration::from_secs(3);
/// On top of the time that the last answer took, so that a slow link is not taken for a dead one.
const TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// Priority and fairness never queues this.
const PATH: &str = "/livez";
/// In bytes. An answer is read only so that its connection can be used again.
const MOST_READ: usize = 64 << 10;

#[derive(Default)]
pub struct Heartbeat {
    is_silent: watch::Sender<bool>,
    task: OnceLock<AbortOnDropHandle<()>>,
}

/// The cluster is asked only while somebody holds one of these.
pub struct Silence(watch::Receiver<bool>);

impl Heartbeat {
    pub fn start(&self, transport: Transport, latency: Duration) {
        let beats = beat(transport, self.is_silent.clone(), latency);
        self.task.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(beats)));
    }

    /// Once true, it stays so: the connections that were open are not trusted again.
    pub fn is_silent(&self) -> bool {
        *self.is_silent.borrow()
    }

    pub fn subscribe(&self) -> Silence {
        Silence(self.is_silent.subscribe())
    }
}

impl Silence {
    pub async fn wait(&mut self) -> ProviderError {
        let _ = self.0.wait_for(|is_silent| *is_silent).await;
        silence()
    }
}

pub fn silence() -> ProviderError {
    unreachable("the connection has gone silent")
}

async fn beat(transport: Transport, is_silent: watch::Sender<bool>, mut latency: Duration) {
    loop {
        sleep(INTERVAL).await;
        if is_silent.receiver_count() == 0 {
            continue;
        }
        // A plugin that is slow or fails says nothing of the connection.
        let Ok(credential) = transport.credential().await else { continue };
        // Any answer will do, since it shows that bytes get through.
        let answer = async {
            loop {
                let asked = Instant::now();
                if let Ok(response) = transport.send_as(&credential, &Request::get(PATH)).await
                    && let body = Limited::new(response.into_body(), MOST_READ).collect().await
                    && body.err().is_none_or(|error| error.is::<LengthLimitError>())
                {
                    return asked.elapsed();
                }
                sleep(RETRY_DELAY).await;
            }
        };
        match timeout(TIMEOUT + latency, answer).await {
            Ok(elapsed) => latency = elapsed,
            Err(_) => break,
        }
    }
    is_silent.send_replace(true);
}
