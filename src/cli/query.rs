//! The commands that only ask.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wherefore_api::QueryParameters;
use wherefore_model::{ActionKind, Error, Moment, Result, Selection, Seq};
use wherefore_query::log::{ACTIONS, EVENT_TYPES, EVENTS_PER_PAGE, LogFilter, LogPage};
use wherefore_query::status::{Status, StatusOptions};

use super::args::{AtArg, Format};
use super::resource_args::{AnyResources, OneResource};
use super::{Exit, Invocation, render};

/// How often `log --follow` looks when no daemon can tell it.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct StatusArgs {
    #[command(flatten)]
    resources: AnyResources,
    /// With a Cluster, also what belongs to it
    #[arg(long, requires = "resource")]
    with_parts: bool,
    /// Only what is failed, held, name-taken, retrying, contested, unreadable, unhealthy, or paused by its annotation
    #[arg(long)]
    problems: bool,
    /// Exit with 3 if there is such a problem
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    at: AtArg,
}

#[derive(Args)]
#[command(mut_arg("resource", |resource| resource.required_unless_present("event")))]
#[command(
    override_usage = "wherefore why [OPTIONS] <RESOURCE> [FIELD]\n       wherefore why [OPTIONS] --event <N>"
)]
pub struct WhyArgs {
    #[command(flatten)]
    resource: OneResource,
    /// Explain this field's last change, such as spec.template.spec.containers[name=app].image
    #[arg(index = 3)]
    field: Option<String>,
    /// Instead, explain this event, and list what it went on to cause
    #[arg(long, value_name = "N", conflicts_with = "resource")]
    event: Option<Seq>,
    #[command(flatten)]
    at: AtArg,
}

#[derive(Args)]
pub struct LogArgs {
    #[command(flatten)]
    resources: AnyResources,
    /// With a Cluster, also the events of what belongs to it
    #[arg(long, requires = "resource")]
    with_parts: bool,
    /// Start at an event number, a time or an age such as 2h
    #[arg(long, value_name = "T")]
    since: Option<Moment>,
    /// End at an event number, a time or an age
    #[arg(long, value_name = "T")]
    until: Option<Moment>,
    /// Only what a user did and what that caused, or what a tool did. A user is named as by the cluster or the machine, or by uid
    #[arg(long, value_name = "WHO")]
    actor: Option<String>,
    /// Only the decisions on this action, and their results
    #[arg(long, value_parser = action_parser())]
    action: Option<ActionKind>,
    /// Only the events of this type, such as change, declared or observed
    #[arg(long = "type", value_name = "TYPE", hide_possible_values = true, value_parser = PossibleValuesParser::new(EVENT_TYPES.iter().map(String::as_str)))]
    event_type: Option<String>,
    /// Only this many, the newest first
    #[arg(long, value_name = "N", conflicts_with = "follow")]
    limit: Option<NonZeroUsize>,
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
    #[command(flatten)]
    resources: AnyResources,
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
        StatusArgs { resources, with_parts, problems, check, at }: StatusArgs,
    ) -> Result<Exit> {
        let selection = Selection { with_parts, ..resources.within(self.selection(None).await?)? };
        let options = [
            json!(selection),
            json!({"at": at.at}),
            json!(StatusOptions { problems, ..StatusOptions::default() }),
        ];
        let status: Status = self.client.get("status", &options).await?;
        let is_narrowed = selection.namespace.is_some() || selection.selector.is_some();
        let is_blind = check && status.problems == 0 && {
            let any = [json!(selection), json!({"at": at.at, "limit": 1})];
            let Status { resources, observed, sources, .. } = self.client.get("status", &any).await?;
            let is_unused = status.seq == 0 && !self.client.daemon_answers().await;
            resources.is_empty() && observed.is_empty() && sources.is_empty() && (is_narrowed || is_unused)
        };
        self.client.close().await?;
        // A monitor with a misspelt flag would stay green for ever.
        if is_blind {
            return Err(Error::not_found("there is nothing to check").hint("look at --state, -n and -l"));
        }
        let asked = render::status::Asked {
            one: selection.resource.is_some() && !with_parts,
            problems,
            unwatched: at.at.is_none() && !self.client.daemon_answers().await,
        };
        self.out.print(&status, |page| render::status::status(page, &status, asked));
        Ok(if check && status.problems > 0 { Exit::Found } else { Exit::Done })
    }

    pub(super) async fn show(&self, resource: OneResource, parameters: QueryParameters) -> Result<()> {
        let object: Value = self.ask("show", resource.named()?, &parameters).await?;
        self.out.print(&object, |page| page.documents(std::slice::from_ref(&object)));
        Ok(())
    }

    pub(super) async fn clusters(
        &self,
        resource: OneResource,
        selector: Option<String>,
        parameters: QueryParameters,
    ) -> Result<()> {
        let selection = Selection { selector, ..self.selection(resource.named()?).await? };
        let clusters = self.ask_about("clusters", &selection, &parameters).await?;
        let unwatched = parameters.at.is_none() && !self.client.daemon_answers().await;
        self.out.print(&clusters, |page| render::clusters::clusters(page, &clusters, unwatched));
        Ok(())
    }

    pub(super) async fn why(&self, WhyArgs { mut resource, field, event, at }: WhyArgs) -> Result<()> {
        let field = match (resource.take_next_word(), field) {
            (Some(field), Some(more)) => {
                return Err(Error::input(format!("this takes one field, and `{more}` follows {field}")));
            }
            (field, after_name) => field.or(after_name),
        };
        let parameters = QueryParameters { field, event, at: at.at, ..QueryParameters::default() };
        if event.is_some() {
            let why = self.ask("why-event", None, &parameters).await?;
            self.out.print(&why, |page| render::why::event(page, &why));
        } else {
            let why = self.ask("why", resource.named()?, &parameters).await?;
            self.out.print(&why, |page| render::why::why(page, &why));
        }
        Ok(())
    }

    pub(super) async fn blame(&self, resource: OneResource, parameters: QueryParameters) -> Result<()> {
        let blame = self.ask("blame", resource.named()?, &parameters).await?;
        self.out.print(&blame, |page| render::blame::blame(page, &blame));
        Ok(())
    }

    pub(super) async fn diff(&self, DiffArgs { resources, from, to, desired }: DiffArgs) -> Result<()> {
        let parameters = QueryParameters { from: Some(from), at: to, desired, ..QueryParameters::default() };
        let diff =
            self.ask_about("diff", &resources.within(self.selection(None).await?)?, &parameters).await?;
        self.out.print(&diff, |page| render::diff::diff(page, &diff, desired));
        Ok(())
    }

    pub(super) async fn graph(&self, resource: OneResource, parameters: QueryParameters) -> Result<()> {
        let graph = self.ask("graph", resource.named()?, &parameters).await?;
        let draw =
            if self.global.output == Format::Mermaid { render::graph::mermaid } else { render::graph::dot };
        self.out.print(&graph, |page| draw(page, &graph));
        Ok(())
    }

    pub(super) async fn log(&self, args: LogArgs) -> Result<()> {
        let LogArgs { resources, with_parts, since, until, actor, action, event_type, limit, follow, at } =
            args;
        let parameters = QueryParameters { at: at.at, ..QueryParameters::default() };
        let selection = Selection { with_parts, ..resources.within(self.selection(None).await?)? };
        let (one, selection) = (selection.resource.is_some() && !with_parts, json!(selection));
        let (mut filter, mut wanted) =
            (LogFilter { since, until, actor, action, event_type, ..LogFilter::default() }, limit);
        while self.out.is_open() {
            filter.limit = wanted.and_then(|wanted| NonZeroUsize::new(wanted.get().min(EVENTS_PER_PAGE)));
            let page: LogPage =
                self.client.get("log", &[selection.clone(), json!(parameters), json!(filter)]).await?;
            match page.more {
                true => self.client.close_between_pages().await?,
                false => self.client.close().await?,
            }
            page.compacted
                .inspect(|compaction_point| tracing::warn!("{compaction_point}, and is not listed"));
            page.note
                .filter(|_| filter.after.or(filter.before).is_none())
                .inspect(|note| tracing::warn!("{note}"));
            self.out.print_lines(&page.events, |text| render::log::entries(text, &page.events, one));
            if !page.more && !follow {
                break;
            }
            if let Some(most) = wanted {
                (filter.before, wanted) =
                    (Some(page.next), NonZeroUsize::new(most.get() - page.events.len()));
                if wanted.is_none() {
                    break;
                }
                continue;
            }
            (filter.after, filter.wait) = (Some(page.next), !page.more && self.client.daemon_answers().await);
            if !page.more && !filter.wait {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
        Ok(())
    }
}
