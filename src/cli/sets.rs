//! `sets` and `configure`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use clap::Args;
use serde_json::json;
use wherefore_core::set_rules::{
    self, APPROVAL, AWS_ROLE, MAX_ROLLING, ON_DRIFT, PAUSE_BY_ANNOTATION, SERVICE_ACCOUNT,
};
use wherefore_model::request::{ConfigureRequest, WaitOptions};
use wherefore_model::{Error, Location, Moment, Result, Selection};
use wherefore_query::sets::Sets;

use super::args::Format;
use super::submit::WaitArgs;
use super::{Exit, Invocation, render};

#[derive(Args)]
#[command(group(clap::ArgGroup::new("edit").multiple(true)))]
#[command(mut_arg("wait", |wait| wait.requires("edit")), mut_arg("timeout", |timeout| timeout.requires("edit")))]
pub struct ConfigureArgs {
    /// The set. With no other flag, its rules are printed
    #[arg(long, value_name = "NAME")]
    set: String,
    /// What to do when others change a member
    #[arg(long, group = "edit", value_name = "POLICY", value_parser = ["repair", "report", "strict"])]
    on_drift: Option<String>,
    /// Let at most this many Clusters replace machines at a time
    #[arg(long, group = "edit", value_name = "N")]
    max_rolling: Option<NonZeroUsize>,
    /// Whether the annotation wherefore.dev/paused on a live member pauses it [default: true, unless the set needs approval]
    #[arg(long, group = "edit", value_name = "BOOLEAN")]
    pause_by_annotation: Option<bool>,
    /// Write the set as this service account, and open it to changes over HTTPS
    #[arg(long, group = "edit", value_name = "NAMESPACE/NAME")]
    service_account: Option<String>,
    /// Reach the set's stacks by assuming this IAM role, and in no other way. Not with --server
    #[arg(long, group = "edit", value_name = "ARN")]
    aws_role: Option<String>,
    /// Which changes wait until somebody else approves them
    #[arg(long, group = "edit", value_name = "WHEN", value_parser = ["always", "destructive", "never"])]
    approval: Option<String>,
    /// Set ignore-fields, on-change or on-drift for some members, as in 'deployment/web-*:ignore-fields=spec.replicas'
    #[arg(long, group = "edit", value_name = "KIND/NAME:SETTING=VALUE")]
    rule: Vec<String>,
    /// Remove a rule, such as on-drift or 'deployment/web-*:ignore-fields'
    #[arg(long, group = "edit", value_name = "KEY")]
    unset: Vec<String>,
    /// Only show the plan
    #[arg(long, requires = "edit")]
    dry_run: bool,
    /// Why you are doing this
    #[arg(short, long, requires = "edit")]
    message: Option<String>,
    #[command(flatten)]
    wait_options: WaitArgs,
}

impl ConfigureArgs {
    pub fn only_asks(&self) -> bool {
        self.unset.is_empty() && self.rules().is_ok_and(|rules| rules.is_empty())
    }

    fn rules(&self) -> Result<BTreeMap<String, String>> {
        let settings = [
            (ON_DRIFT, self.on_drift.clone()),
            (MAX_ROLLING, self.max_rolling.map(|most| most.to_string())),
            (PAUSE_BY_ANNOTATION, self.pause_by_annotation.map(|is_on| is_on.to_string())),
            (SERVICE_ACCOUNT, self.service_account.clone()),
            (AWS_ROLE, self.aws_role.clone()),
            (APPROVAL, self.approval.clone()),
        ];
        let mut rules = BTreeMap::from_iter(
            settings.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))),
        );
        for rule in &self.rule {
            let (key, value) = set_rules::split(rule)?;
            if rules.insert(key.clone(), value).is_some() {
                return Err(Error::input(format!("the rule {key} is given twice"))
                    .hint("list several fields with commas"));
            }
        }
        Ok(rules)
    }
}

impl Invocation {
    async fn ask_for_sets(&self, set: Option<String>, at: Option<Moment>) -> Result<Sets> {
        let selection = Selection { set, ..self.selection(None).await? };
        let sets = self.client.get("sets", &[json!(selection), json!({"at": at})]).await?;
        self.client.close().await.map(|()| sets)
    }

    pub(super) async fn list_sets(&self, at: Option<Moment>) -> Result<()> {
        let sets = self.ask_for_sets(None, at).await?;
        let unwatched = at.is_none() && !self.client.daemon_answers().await;
        self.out.print(&sets, |page| render::sets::table(page, &sets.summaries, unwatched));
        Ok(())
    }

    pub(super) async fn configure(&self, args: ConfigureArgs) -> Result<Exit> {
        if args.only_asks() {
            return self.print_rules(args.set).await.map(|()| Exit::Done);
        }
        let rules = args.rules()?;
        let ConfigureArgs { set, unset, dry_run, message, wait_options, .. } = args;
        self.refuse_target_with_server()?;
        let location =
            if rules.contains_key(SERVICE_ACCOUNT) { self.first_cluster_of(&set).await? } else { None };
        self.introduce_at(location.as_ref()).await;
        let mut caller = self.selection_for_change(true).await?;
        caller.aws_account = self.account_of_caller(None).await?;
        let request = ConfigureRequest {
            set,
            rules,
            unset,
            location,
            caller,
            dry_run,
            message,
            wait_options: (&wait_options).into(),
        };
        if dry_run {
            return self.dry_run("configure", &request).await;
        }
        self.submit("configure", &request, request.wait_options).await
    }

    /// For a set that is opened before it has one, or is given another by `--target`.
    async fn first_cluster_of(&self, set: &str) -> Result<Option<Location>> {
        if self.global.target.is_none()
            && (self.context().is_none() || self.sets().await?.sets.contains_key(set))
        {
            return Ok(None);
        }
        Ok(self.destination_in_time(None, true, &mut WaitOptions::default()).await?.0)
    }

    async fn print_rules(&self, set: String) -> Result<()> {
        if self.is_full || self.global.output == Format::Markdown {
            return Err(
                Error::input("--full and -o markdown are for a change of rules").hint("leave them out")
            );
        }
        let summary = self.ask_for_sets(Some(set.clone()), None).await?.summaries.pop();
        let rules =
            summary.ok_or_else(|| Error::not_found(format!("set {set} has no member in that target")))?.rules;
        self.out.print(&set_rules::document(&set, &rules).value(), |page| {
            render::sets::rules(page, &set, &rules)
        });
        Ok(())
    }
}
