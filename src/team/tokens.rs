//! Who a bearer token is of, by the home cluster's word.

use std::sync::Arc;

use tokio::sync::{OnceCell, Semaphore};
use wherefore_api::TOKEN_HINT;
use wherefore_kube::reviews::{UserInfo, review_token};
use wherefore_model::{Digest, Error, ErrorReason, Result};

use crate::clusters::{Clusters, unavailable};
use crate::expiring::Expiring;

const AUDIENCE: &str = "wherefore";
/// Anybody can make us ask.
const REVIEWS_AT_ONCE: usize = 8;

pub struct Tokens {
    /// Those that are for the cluster itself, and so would let us act as their users there.
    accepts_cluster_tokens: bool,
    reviewed: Expiring<Digest, OnceCell<Option<Arc<UserInfo>>>>,
    turns: Semaphore,
}

pub fn unauthorized(message: &str) -> Error {
    Error::failed(message).because(ErrorReason::Unauthorized)
}

impl Tokens {
    pub fn new(accepts_cluster_tokens: bool) -> Self {
        Self { accepts_cluster_tokens, reviewed: Expiring::default(), turns: Semaphore::new(REVIEWS_AT_ONCE) }
    }

    pub async fn user_of(&self, clusters: &Clusters, token: &str) -> Result<Arc<UserInfo>> {
        let review = async || {
            let (home, _turn) = (clusters.home().await?, self.turns.acquire().await);
            let mut user = review_token(&home.cluster, token, Some(AUDIENCE)).await.map_err(unavailable)?;
            if user.is_none() && self.accepts_cluster_tokens {
                user = review_token(&home.cluster, token, None).await.map_err(unavailable)?;
            }
            Ok(user.filter(|user| !user.username.is_empty()).map(Arc::new))
        };
        let reviewed = self.reviewed.get(&Digest::of(token.as_bytes()));
        reviewed.get_or_try_init(review).await?.clone().ok_or_else(|| {
            unauthorized(match self.accepts_cluster_tokens {
                true => "the cluster does not accept the token; it may have expired",
                false => {
                    "the cluster does not accept the token for the audience wherefore; it may have expired"
                }
            })
            .hint(TOKEN_HINT)
        })
    }

    pub fn drop_expired(&self) {
        self.reviewed.drop_expired();
    }
}
