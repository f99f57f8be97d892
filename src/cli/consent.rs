//! The flags and questions by which a person allows a loss.

use std::io::{BufRead, BufReader, IsTerminal};

use clap::Args;
use wherefore_model::request::AllowCascade;
use wherefore_model::text::printable;
use wherefore_model::{Error, Result};

use super::Invocation;
use super::daemon::stop_signal;

/// What clap puts in for the bare flag. No resource can be spelled so.
const ALL: &str = "*";

#[derive(Args)]
pub struct CascadeArg {
    /// Allow the loss of data, machines or other objects that goes with this change, or only with these resources
    #[arg(long, value_name = "KIND/NAME,...", num_args = 0..=1, require_equals = true, value_delimiter = ',', default_missing_value = ALL)]
    allow_cascade: Vec<String>,
}

impl From<CascadeArg> for AllowCascade {
    fn from(CascadeArg { allow_cascade: names }: CascadeArg) -> Self {
        let is_all = names.iter().any(|name| name == ALL);
        if is_all || names.is_empty() { Self::All(is_all) } else { Self::Named(names) }
    }
}

/// The `--max-prune` that a person at a terminal agrees to, after this refusal. `input_is_piped` if the manifests
/// came on standard input, which then says nothing of who is there.
fn confirm_prune(refusal: &Error, input_is_piped: bool) -> Option<usize> {
    let count = refusal.would_prune.len();
    if !std::io::stderr().is_terminal() || !(input_is_piped || std::io::stdin().is_terminal()) {
        return None;
    }
    let mut terminal: Box<dyn BufRead> = match std::io::stdin().is_terminal() {
        true => Box::new(std::io::stdin().lock()),
        false => Box::new(BufReader::new(std::fs::File::open("/dev/tty").ok()?)),
    };
    crate::logging::flush();
    refusal.would_prune.iter().for_each(|resource| anstream::eprintln!("  {}", printable(resource)));
    anstream::eprint!("Prune these {count}? Type yes: ");
    let mut answer = String::new();
    (terminal.read_line(&mut answer).is_ok() && matches!(answer.trim(), "yes" | "y")).then_some(count)
}

impl Invocation {
    /// Nobody else waits for the state folder while the person thinks, and Ctrl-C is a no.
    pub(super) async fn ask_about_prune(
        &self,
        refusal: &Error,
        input_is_piped: bool,
    ) -> Result<Option<usize>> {
        if refusal.would_prune.is_empty() {
            return Ok(None);
        }
        self.client.close().await?;
        let refusal = refusal.clone();
        tokio::select! {
            answer = tokio::task::spawn_blocking(move || confirm_prune(&refusal, input_is_piped)) => Ok(answer.ok().flatten()),
            () = stop_signal()? => Ok(None),
        }
    }
}
