//! `report`: the history as one HTML page that needs nothing else.

use serde_json::json;
use wherefore_model::{Moment, Result};
use wherefore_query::explanations::Explanations;

use super::{Invocation, render};

impl Invocation {
    pub(super) async fn report(&self, since: Option<Moment>, is_full: bool) -> Result<()> {
        let (selection, range) = (self.selection(None).await?, json!({"since": since}));
        let explanations: Explanations = self.client.get("explanations", &[json!(selection), range]).await?;
        self.client.close().await?;
        let target = match (selection.target, selection.context) {
            (Some(target), Some(context)) if target == "kube" => Some(format!("kube:{context}")),
            (target, _) => target,
        };
        let mut answers = render::explanations::for_report(explanations, is_full);
        answers["scope"] = json!({"since": since, "namespace": selection.namespace, "target": target});
        self.out.print(&answers, |page| {
            wherefore_web::report_page(&answers.to_string()).lines().for_each(|line| page.plain(line));
        });
        Ok(())
    }
}
