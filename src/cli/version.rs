//! `wherefore version`.

use serde_json::json;
use wherefore_api::About;
use wherefore_model::Result;
use wherefore_query::head::HistoryHead;

use super::Invocation;

impl Invocation {
    pub(super) async fn version(&self, only_client: bool) -> Result<()> {
        let own = env!("CARGO_PKG_VERSION");
        let (daemon, user): (Option<About>, _) = match (only_client, self.client.is_remote()) {
            (true, _) => (None, None),
            (false, false) => (self.client.daemon().await, None),
            (false, true) => (
                self.client.get("daemon", &[]).await?,
                self.client.get::<HistoryHead>("head", &[]).await?.user,
            ),
        };
        let mut answer = json!({"client": {"version": own}, "daemon": daemon});
        user.iter().for_each(|user| answer["user"] = json!(user));
        self.out.print(&answer, |page| {
            page.plain(format!("Client Version: {own}"));
            match &daemon {
                Some(daemon) => page.plain(format!("Daemon Version: {}", daemon.version)),
                None if only_client => {}
                None => page.plain("No daemon is running."),
            }
            user.iter().for_each(|user| page.plain(format!("Signed in as: {user}")));
        });
        Ok(())
    }
}
