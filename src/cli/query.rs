//! The commands that only ask.

use std::sync::LazyLock;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wherefore_api::QueryParameters;
use wherefore_model::{ActionKind, Moment, Result, Selection, Seq};
use wherefore_query::log::{ACTIONS, LogFilter, LogPage};

use super::args::{AtArg, Format};
use super::{Invocation, render};

/// How often `log --follow` looks when no daemon can tell it.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct WhyArgs {
    #[arg(required_unless_present = "event")]
    resource: Option<String>,
    /// Explain this field's last change, such as spec.template.spec.containers[name=app].image
    field: Option<String>,
    /// Instead, explain this event, and list what it went on to cause
    #[arg(long, value_name = "N", conflicts_with = "resource")]
    event: Option<Seq>,
    #[command(flatten)]
    at: AtArg,
}

#[derive(Args)]
pub struct LogArgs {
    resource: Option<String>,
    /// With a Cluster, also the events of what belongs to it
    #[arg(long, requires = "resource")]
    with_parts: bool,
    /// Start at an event number, a time or an age such as 2h
    #[arg(long, value_name = "T")]
    since: Option<Moment>,
    /// End at an event number, a time or an age
    #[arg(long, value_name = "T")]
    until: Option<Moment>,
    /// Only the events of this set's members, and the commands that touched them
    #[arg(long, value_name = "NAME")]
    set: Option<String>,
    /// Only what a user or a tool did, and what that caused. A user is named as by the cluster or the machine, or by uid
    #[arg(long, value_name = "WHO")]
    actor: Option<String>,
    /// Only the decisions on this action, and their results
    #[arg(long, value_parser = action_parser())]
    action: Option<ActionKind>,
    /// Go on listing events as they come
    #[arg(short, long, conflicts_with_all = ["at", "until"])]
    follow: bool,
    #[command(flatten)]
    at: AtArg,
}

fn action_parser() -> impl TypedValueParser<Value = ActionKind> {
    static WORDS: LazyLock<[String; ACTIONS.len()]> =
        LazyLock::new(|| ACTIONS.map(|action| action.to_string()));
    PossibleValuesParser::new(WORDS.iter().map(String::as_str))
        .try_map(|word| serde_json::from_value(word.into()))
}

#[derive(Args)]
pub struct DiffArgs {
    resource: Option<String>,
    /// The earlier point: an event number, a time or an age such as 2h
    #[arg(long, value_name = "T")]
    from: Moment,
    /// The later point [default: now]
    #[arg(long, value_name = "T")]
    to: Option<Moment>,
    /// Compare what was declared, not what was live
    #[arg(long)]
    desired: bool,
}

impl Invocation {
    async fn ask<T: DeserializeOwned>(
        &self,
        route: &str,
        resource: Option<String>,
        parameters: &QueryParameters,
    ) -> Result<T> {
        self.ask_about(route, &self.selection(resource).await?, parameters).await
    }

    /// Lets go of the state folder before anything is printed, since a pager may keep us for long.
    async fn ask_about<T: DeserializeOwned>(
        &self,
        route: &str,
        selection: &Selection,
        parameters: &QueryParameters,
    ) -> Result<T> {
        let answer = self.client.get(route, &[json!(selection), json!(parameters)]).await?;
        self.client.close().await.map(|()| answer)
    }

    pub(super) async fn status(
        &self,
        resource: Option<String>,
        with_parts: bool,
        parameters: QueryParameters,
    ) -> Result<()> {
        let one = resource.is_some() && !with_parts;
        let selection = Selection { with_parts, ..self.selection(resource).await? };
        let status = self.ask_about("status", &selection, &parameters).await?;
        let unwatched = parameters.at.is_none() && !self.client.daemon_answers().await;
        self.out.print(&status, |page| render::status::status(page, &status, one, unwatched));
        Ok(())
    }

    pub(super) async fn show(&self, resource: String, parameters: QueryParameters) -> Result<()> {
        let object: Value = self.ask("show", Some(resource), &parameters).await?;
        self.out.print(&object, |page| page.documents(std::slice::from_ref(&object)));
        Ok(())
    }

    pub(super) async fn clusters(&self, resource: Option<String>, parameters: QueryParameters) -> Result<()> {
        let clusters = self.ask("clusters", resource, &parameters).await?;
        let unwatched = parameters.at.is_none() && !self.client.daemon_answers().await;
        self.out.print(&clusters, |page| render::clusters::clusters(page, &clusters, unwatched));
        Ok(())
    }

    pub(super) async fn why(&self, WhyArgs { resource, field, event, at }: WhyArgs) -> Result<()> {
        let parameters = QueryParameters { field, event, at: at.at, ..QueryParameters::default() };
        if event.is_some() {
            let why = self.ask("why-event", None, &parameters).await?;
            self.out.print(&why, |page| render::why::event(page, &why));
        } else {
            let why = self.ask("why", resource, &parameters).await?;
            self.out.print(&why, |page| render::why::why(page, &why));
        }
        Ok(())
    }

    pub(super) async fn blame(&self, resource: String, parameters: QueryParameters) -> Result<()> {
        let blame = self.ask("blame", Some(resource), &parameters).await?;
        self.out.print(&blame, |page| render::blame::blame(page, &blame));
        Ok(())
    }

    pub(super) async fn diff(&self, DiffArgs { resource, from, to, desired }: DiffArgs) -> Result<()> {
        let parameters = QueryParameters { from: Some(from), at: to, desired, ..QueryParameters::default() };
        let diff = self.ask("diff", resource, &parameters).await?;
        self.out.print(&diff, |page| render::diff::diff(page, &diff, desired));
        Ok(())
    }

    pub(super) async fn graph(&self, resource: Option<String>, parameters: QueryParameters) -> Result<()> {
        let graph = self.ask("graph", resource, &parameters).await?;
        let draw =
            if self.global.output == Format::Mermaid { render::graph::mermaid } else { render::graph::dot };
        self.out.print(&graph, |page| draw(page, &graph));
        Ok(())
    }

    pub(super) async fn log(&self, args: LogArgs) -> Result<()> {
        let LogArgs { resource, with_parts, since, until, set, actor, action, follow, at } = args;
        let parameters = QueryParameters { at: at.at, ..QueryParameters::default() };
        let one = resource.is_some() && !with_parts;
        let selection = json!(Selection { with_parts, ..self.selection(resource).await? });
        let mut filter = LogFilter { since, until, set, actor, action, ..LogFilter::default() };
        while self.out.is_open() {
            let page: LogPage =
                self.client.get("log", &[selection.clone(), json!(parameters), json!(filter)]).await?;
            match page.more {
                true => self.client.close_between_pages().await?,
                false => self.client.close().await?,
            }
            page.compacted
                .inspect(|compaction_point| tracing::warn!("{compaction_point}, and is not listed"));
            page.note.filter(|_| filter.after == 0).inspect(|note| tracing::warn!("{note}"));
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
