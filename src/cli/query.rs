//! The commands that only ask.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::args::Format;
use super::{Session, render};
use crate::api::Question;
use crate::error::Result;
use crate::query::Moment;
use crate::query::log::{LogFilter, Page};

/// How often `log --follow` looks when no daemon can tell it.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

impl Session {
    /// Lets go of the state folder before anything is printed, since a pager may keep us for long.
    async fn ask<T: DeserializeOwned>(
        &self,
        route: &str,
        resource: Option<String>,
        question: &Question,
    ) -> Result<T> {
        let answer = self.client.get(route, &[json!(self.selection(resource)?), json!(question)]).await?;
        self.client.close().await.map(|()| answer)
    }

    pub(super) async fn status(&self, resource: Option<String>, question: Question) -> Result<()> {
        let one = resource.is_some();
        let status = self.ask("status", resource, &question).await?;
        let unwatched = question.at.is_none() && !self.client.daemon_answers().await;
        self.out.print(&status, |page| render::status::status(page, &status, one, unwatched));
        Ok(())
    }

    pub(super) async fn show(&self, resource: String, question: Question) -> Result<()> {
        let object: Value = self.ask("show", Some(resource), &question).await?;
        self.out.print(&object, |page| page.documents(std::slice::from_ref(&object)));
        Ok(())
    }

    pub(super) async fn why(&self, resource: String, question: Question) -> Result<()> {
        let why = self.ask("why", Some(resource), &question).await?;
        self.out.print(&why, |page| render::why::why(page, &why));
        Ok(())
    }

    pub(super) async fn graph(&self, resource: Option<String>, question: Question) -> Result<()> {
        let graph = self.ask("graph", resource, &question).await?;
        let draw =
            if self.global.output == Format::Mermaid { render::graph::mermaid } else { render::graph::dot };
        self.out.print(&graph, |page| draw(page, &graph));
        Ok(())
    }

    pub(super) async fn log(
        &self,
        resource: Option<String>,
        question: Question,
        since: Option<Moment>,
        follow: bool,
    ) -> Result<()> {
        let (one, selection) = (resource.is_some(), json!(self.selection(resource)?));
        let mut filter = LogFilter { since, ..LogFilter::default() };
        while self.out.is_open() {
            let page: Page =
                self.client.get("log", &[selection.clone(), json!(question), json!(filter)]).await?;
            self.client.close().await?;
            self.out.print_lines(&page.events, |text| render::log::entries(text, &page.events, one));
            if !page.more && !follow {
                break;
            }
            (filter.after, filter.wait) = (page.next, !page.more && self.client.daemon_answers().await);
            if !page.more && !filter.wait {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
        Ok(())
    }
}
