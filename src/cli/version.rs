//! `wherefore version`.

use serde_json::json;
use wherefore_model::Result;

use super::Invocation;

impl Invocation {
    pub(super) async fn version(&self, only_client: bool) -> Result<()> {
        let own = env!("CARGO_PKG_VERSION");
        let daemon = if only_client { None } else { self.client.daemon().await };
        self.out.print(&json!({"client": {"version": own}, "daemon": daemon}), |page| {
            page.plain(format!("Client Version: {own}"));
            match &daemon {
                Some(daemon) => page.plain(format!("Daemon Version: {}", daemon.version)),
                None if only_client => {}
                None => page.plain("No daemon is running."),
            }
        });
        Ok(())
    }
}
