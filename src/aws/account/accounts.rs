//! The accounts that one process talks to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use wherefore_model::leadership::Lease;
use wherefore_model::provider::lock;
use wherefore_model::{AwsCredentials, Result};

use super::{Account, CredentialsError, Source};
use crate::calls::{Limiter, transport};

/// All calls to one account and region share a rate limit, whatever their credentials.
#[derive(Default)]
pub struct Accounts {
    /// Made when first needed, since that reads the system's certificates.
    network: OnceLock<SharedHttpConnector>,
    limiters: Mutex<BTreeMap<(String, String), Arc<Limiter>>>,
    known: Mutex<BTreeMap<(String, String, AwsCredentials), Account>>,
    lease: Option<Arc<dyn Lease>>,
}

impl Accounts {
    /// No call is sent once the lease has ended.
    pub fn under(lease: Arc<dyn Lease>) -> Self {
        Self { lease: Some(lease), ..Self::default() }
    }

    /// The account that the credentials lead to.
    pub async fn identify(
        &self,
        region: &str,
        chosen: &AwsCredentials,
    ) -> std::result::Result<Account, CredentialsError> {
        let source = self.source(region, chosen);
        let keys = source.fetch().await?;
        let id = source.account_of(&keys).await?;
        let account = self.account(&id, region, chosen).await;
        account.credentials.vouch_for(keys);
        Ok(account)
    }

    /// Fails if the credentials lead to another account.
    pub async fn connect(&self, id: &str, region: &str, chosen: &AwsCredentials) -> Result<Account> {
        let account = self.account(id, region, chosen).await;
        account.credentials.current().await?;
        Ok(account)
    }

    async fn account(&self, id: &str, region: &str, chosen: &AwsCredentials) -> Account {
        let key = (id.to_owned(), region.to_owned(), chosen.clone());
        if let Some(known) = lock(&self.known).get(&key) {
            return known.clone();
        }
        let limiter = lock(&self.limiters).entry((id.into(), region.into())).or_default().clone();
        let account = Account::new(id, self.source(region, chosen), limiter, self.lease.clone()).await;
        lock(&self.known).entry(key).or_insert(account).clone()
    }

    fn source(&self, region: &str, chosen: &AwsCredentials) -> Source {
        Source::new(region, chosen, self.network.get_or_init(transport::network).clone())
    }
}
