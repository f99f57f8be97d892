//! The commands that work on a whole history, or take the state back to a part of it.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;
use nix::unistd::Uid;
use serde_json::json;
use wherefore_model::redaction::RedactRequest;
use wherefore_model::request::{ActivateRequest, Report, RollbackRequest, WaitOptions};
use wherefore_model::{Actor, Context, Digest, Error, Moment, Result};
use wherefore_store::maintenance::{self, HistorySource};
use wherefore_store::{StateLock, mirror};

use super::consent::CascadeArg;
use super::submit::WaitArgs;
use super::{Exit, Invocation, render};

const LONGEST_VALUE: u64 = 1 << 20;
/// A query, or the web view, has the state folder only for a moment.
const LONGEST_WAIT_FOR_LOCK: Duration = Duration::from_secs(4);

#[derive(Args)]
pub struct RollbackArgs {
    /// An event number, a time or an age such as 2h
    #[arg(long, value_name = "T", required_unless_present = "previous")]
    to: Option<Moment>,
    /// Undo the set's last change
    #[arg(long, requires = "set", conflicts_with = "to")]
    previous: bool,
    /// Only this set
    #[arg(long, value_name = "NAME")]
    set: Option<String>,
    /// Every set that has changed since, in any target
    #[arg(long, conflicts_with = "set")]
    all: bool,
    /// Also delete what has been added since
    #[arg(long)]
    prune: bool,
    /// Allow pruning up to this many, whatever share of the set that is
    #[arg(long, value_name = "N", requires = "prune")]
    max_prune: Option<usize>,
    #[command(flatten)]
    allow_cascade: CascadeArg,
    /// Allow a Kubernetes version that breaks the skew policy, or takes a control plane back a minor version
    #[arg(long)]
    allow_skew: bool,
    /// Take back only manifests, and leave the rules that `configure` has set
    #[arg(long)]
    keep_rules: bool,
    /// Only show the plan
    #[arg(long)]
    dry_run: bool,
    /// Why you are rolling back
    #[arg(short, long)]
    message: Option<String>,
    #[command(flatten)]
    wait_options: WaitArgs,
}

impl Invocation {
    fn history<'a>(&'a self, export: Option<&'a PathBuf>) -> HistorySource<'a> {
        export.map_or(HistorySource::Journal(&self.folder), |file| HistorySource::Export(file))
    }

    pub(super) fn verify(&self, export: Option<PathBuf>, head: Option<Digest>) -> Result<Exit> {
        let verified = maintenance::verify::verify(self.history(export.as_ref()), head)?;
        self.out.print(&verified, |page| render::maintenance::verified(page, &verified, export.is_some()));
        Ok(if verified.unvouched.is_some() { Exit::Unvouched } else { Exit::Done })
    }

    pub(super) fn replay(&self, export: Option<PathBuf>) -> Result<Exit> {
        let replay = maintenance::replay::replay(self.history(export.as_ref()))?;
        self.out.print(&replay, |page| render::maintenance::replay(page, &replay));
        Ok(match (&replay.difference, &replay.revised) {
            (Some(_), _) => Exit::Failed,
            (None, Some(_)) => Exit::DecidesOtherwise,
            (None, None) => Exit::Done,
        })
    }

    pub(super) fn export(&self, salvage: bool, archived: bool) -> Result<()> {
        let history = if archived {
            HistorySource::Archived(&self.folder)
        } else {
            HistorySource::Journal(&self.folder)
        };
        let out = render::Output::new(true);
        maintenance::export::write(history, salvage, |line| {
            out.print_lines(&[line], |_| {});
            out.is_open()
        })?;
        out.finish()
    }

    pub(super) fn lock_alone(&self, take: fn(&Path) -> Result<Option<StateLock>>) -> Result<StateLock> {
        let began = Instant::now();
        while began.elapsed() < LONGEST_WAIT_FOR_LOCK {
            if let Some(lock) = take(&self.folder)? {
                return Ok(lock);
            }
            std::thread::sleep(Duration::from_millis(25));
        }
        Err(Error::failed(format!("{} is in use", self.folder.display())).hint("stop the daemon first"))
    }

    pub(super) fn import(&self, export: &Path) -> Result<()> {
        let _lock = self.lock_alone(StateLock::try_take_to_fill)?;
        let head = maintenance::import::import(export, &self.folder)?;
        self.out.print(&json!({"head": head}), |page| {
            page.plain(format!(
                "Imported the history up to event {}. Queries work now; nothing is acted on until `wherefore activate`.",
                head.seq
            ));
        });
        Ok(())
    }

    /// The value comes on standard input, so that it stays out of the shell's history and the list of processes.
    pub(super) async fn redact(&self, message: Option<String>) -> Result<Exit> {
        let lock = match mirror::refuse_change(&self.folder) {
            Ok(()) => Some(self.lock_alone(StateLock::try_take)?),
            Err(_) if self.client.finds_daemon().await? => None,
            Err(refusal) => return Err(refusal),
        };
        if std::io::stdin().is_terminal() {
            tracing::warn!("type the value, then Enter and Ctrl-D");
        }
        let value = std::io::read_to_string(std::io::stdin().take(LONGEST_VALUE)).cannot("read the value")?;
        let value = value.trim_end_matches(['\r', '\n']);
        let redaction = match &lock {
            Some(_) => {
                let actor = Actor { caller: self.names.stated(), ..wherefore_api::actor(Uid::effective()) };
                maintenance::redact::redact(&self.folder, value, actor, message)?
            }
            None => self.client.post("redact", &RedactRequest { value: value.into(), message }).await?,
        };
        self.out.print(&redaction, |page| render::maintenance::redaction(page, &redaction));
        Ok(if redaction.remaining.is_empty() && !redaction.remains_in_snapshot {
            Exit::Done
        } else {
            Exit::Failed
        })
    }

    pub(super) async fn rollback(&self, args: RollbackArgs) -> Result<Exit> {
        let RollbackArgs {
            to,
            previous,
            set,
            all,
            prune,
            max_prune,
            allow_cascade,
            allow_skew,
            keep_rules,
            dry_run,
            message,
            wait_options,
        } = args;
        let (allow_cascade, wait_options) = (allow_cascade.into(), WaitOptions::from(&wait_options));
        let mut caller = self.selection_for_change(true).await?;
        caller.aws_account = self.account_of_caller(None).await?;
        let mut request = RollbackRequest {
            digest: None,
            to,
            previous,
            set,
            all,
            caller,
            prune,
            max_prune,
            allow_cascade,
            allow_skew,
            keep_rules,
            dry_run,
            message,
            wait_options,
        };
        if dry_run {
            return self.dry_run("rollback", &request).await;
        }
        match self.submit("rollback", &request, wait_options).await {
            Err(refusal)
                if max_prune.is_none()
                    && let Some(count) = self.ask_about_prune(&refusal, false).await? =>
            {
                request.max_prune = Some(count);
                self.submit("rollback", &request, wait_options).await
            }
            outcome => outcome,
        }
    }

    pub(super) async fn activate(&self, confirmed: bool, wait_options: &WaitArgs) -> Result<Exit> {
        let request = ActivateRequest { dry_run: true, wait_options: wait_options.into() };
        let plan: Report = self.client.post("activate", &request).await?;
        // With JSON there is one answer: the plan, or else the outcome.
        if !confirmed || self.global.output != super::args::Format::Json {
            self.show_plan(plan, false);
        }
        if !confirmed && !is_confirmed_at_terminal() {
            tracing::warn!("the state is still inert; pass --yes to carry this plan out");
            return Ok(Exit::Failed);
        }
        self.submit("activate", &ActivateRequest { dry_run: false, ..request }, request.wait_options).await
    }
}

fn is_confirmed_at_terminal() -> bool {
    let mut answer = String::new();
    std::io::stdin().is_terminal() && {
        anstream::eprint!("Carry this out, and keep it in line from now on? Type yes: ");
        std::io::stdin().read_line(&mut answer).is_ok() && answer.trim() == "yes"
    }
}
