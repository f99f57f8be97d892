//! Signed-in browsers. Their tokens stay here, and their cookies have only a random id.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use openidconnect::RefreshToken;
use wherefore_kube::reviews::UserInfo;
use wherefore_model::provider::lock;
use wherefore_model::{Digest, Result};
use wherefore_web::Secret;

pub const LONGEST_SESSION: Duration = Duration::from_secs(12 * 3600);
const SESSIONS_PER_USER: usize = 20;

pub struct Session {
    pub user: Arc<UserInfo>,
    /// Of its ID token.
    pub expires: Timestamp,
    pub refresh_token: Option<RefreshToken>,
}

/// Locked during a refresh, since a refresh token may work only once.
pub type SharedSession = Arc<tokio::sync::Mutex<Session>>;

struct Entry {
    began: Instant,
    username: String,
    session: SharedSession,
}

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<Digest, Entry>>);

impl Sessions {
    /// Returns its id.
    pub fn begin(&self, session: Session) -> Result<String> {
        let (Secret(id), username, mut all) =
            (Secret::random()?, session.user.username.clone(), lock(&self.0));
        let mut own = Vec::from_iter(all.values().filter(|it| it.username == username).map(|it| it.began));
        own.sort_unstable_by(|one, other| other.cmp(one));
        let is_surplus =
            |it: &Entry| it.username == username && Some(&it.began) <= own.get(SESSIONS_PER_USER - 1);
        all.retain(|_, it| it.began.elapsed() < LONGEST_SESSION && !is_surplus(it));
        let session = Arc::new(session.into());
        all.insert(Digest::of(id.as_bytes()), Entry { began: Instant::now(), username, session });
        Ok(id)
    }

    pub fn find(&self, id: &str) -> Option<SharedSession> {
        let all = lock(&self.0);
        Some(
            all.get(&Digest::of(id.as_bytes()))
                .filter(|it| it.began.elapsed() < LONGEST_SESSION)?
                .session
                .clone(),
        )
    }

    pub fn end(&self, id: &str) {
        lock(&self.0).remove(&Digest::of(id.as_bytes()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_again_and_again_ends_only_that_users_oldest_sessions() {
        let sessions = Sessions::default();
        let begin = |name: &str| {
            let user = Arc::new(UserInfo { username: name.into(), ..UserInfo::default() });
            sessions.begin(Session { user, expires: Timestamp::MAX, refresh_token: None }).unwrap()
        };
        let (other, ids) = (begin("b"), Vec::from_iter((0..=SESSIONS_PER_USER).map(|_| begin("a"))));
        assert!(sessions.find(&ids[0]).is_none());
        assert!(ids[1..].iter().chain([&other]).all(|id| sessions.find(id).is_some()));
    }
}
