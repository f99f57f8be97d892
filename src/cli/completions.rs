//! `wherefore completions`. The script knows commands and flags, and asks the program for resources and sets.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgMatches, FromArgMatches};
use clap_complete::Shell;
use serde_json::json;
use wherefore_api::{Client, TeamServer};
use wherefore_model::{ResourceId, Result, Selection};
use wherefore_query::sets::Sets;
use wherefore_query::status::Status;

use super::server::ServerArgs;
use super::{Invocation, unused_flags, wiring};

/// As in kubectl. The words up to the one that is being typed follow it.
pub const REQUEST: &str = "__complete";
/// Stands for that word, so that the parser says which argument it is.
const TYPED: &str = "(being typed)";
const TIMEOUT: Duration = Duration::from_secs(2);

const FUNCTION: &str = "_wherefore() {\n";
const BASH: &str = r#"    local name names=()
    while IFS= read -r name; do names+=("$name"); done < <("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
    if ((${#names[@]})); then COMPREPLY=("${names[@]}"); return 0; fi
"#;
const ZSH: &str = r#"    local -a names
    names=(${(f)"$("$words[1]" __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#names )); then compadd -a names; return; fi
"#;
const FISH: &str = r#"function __fish_wherefore_names
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    $words[1] __complete $words[2..] "$typed" 2>/dev/null
end
complete -c wherefore -a '(__fish_wherefore_names)'
complete -c wherefore -n '__fish_prev_arg_in --set' -l set -xa '(__fish_wherefore_names)'
"#;

impl Invocation {
    pub(super) fn completions(&self, shell: Shell) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut unused_flags::command(), "wherefore", &mut script);
        let script = String::from_utf8_lossy(&script);
        let asking = |lines| script.replacen(FUNCTION, &format!("{FUNCTION}{lines}"), 1);
        self.out.print_verbatim(&match shell {
            Shell::Bash => asking(BASH),
            Shell::Zsh => asking(ZSH),
            Shell::Fish => script.into_owned() + FISH,
            _ => script.into_owned(),
        });
        Ok(())
    }
}

/// What the last word can become. Whatever goes wrong, there is just nothing to offer.
pub async fn candidates(words: impl Iterator<Item = OsString>) -> Option<BTreeSet<String>> {
    // Bash makes three words of `--set=web`.
    let mut words = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
    let typed = words.pop().filter(|typed| !typed.starts_with('-'))?.replace('=', "");
    words.retain(|word| word != "=");
    let line = ["wherefore".into()].into_iter().chain(words).chain([TYPED.into()]);
    let matches = unused_flags::command().ignore_errors(true).try_get_matches_from(line).ok()?;
    let server = ServerArgs::from_arg_matches(&matches).ok()?.connect(&matches).ok()?;
    let mut names =
        tokio::time::timeout(TIMEOUT, names_for(matches.subcommand()?.1, &typed, server)).await.ok()??;
    // A shell inserts a name as it is.
    names.retain(|name| {
        name.starts_with(&typed) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
    });
    Some(names)
}

async fn names_for(
    arguments: &ArgMatches,
    typed: &str,
    server: Option<TeamServer>,
) -> Option<BTreeSet<String>> {
    let values = |id| {
        Vec::from_iter(arguments.try_get_many::<String>(id).ok().flatten().into_iter().flatten().cloned())
    };
    let resources = [values("resources"), values("resource"), values("name")].concat();
    let folder = super::state_folder(arguments.try_get_one::<PathBuf>("state").ok()?).unwrap_or_default();
    if server.is_none() && !folder.is_dir() {
        return None;
    }
    let client = Client::new(&folder, wiring::engine_for_queries, None).through(server);
    let names = if values("set") == [TYPED] {
        client
            .get::<Sets>("sets", &[])
            .await
            .map(|sets| sets.summaries.into_iter().map(|set| set.name).collect())
    } else if resources.last()? == TYPED
        && (resources.len() == 1 || values("name").is_empty() || !resources[0].contains('/'))
    {
        let kind = Some(resources[0].clone()).filter(|first| first != TYPED && !first.contains('/'));
        let typed_kind = typed.split_once('/').map(|(kind, _)| kind.to_owned());
        let selection = Selection {
            kind: kind.or(typed_kind.clone()),
            namespace: values("namespace").pop(),
            set: values("set").pop(),
            ..Selection::default()
        };
        let spelled = |id: &ResourceId| match (&typed_kind, &selection.kind) {
            (Some(kind), _) => format!("{kind}/{}", id.name),
            (None, Some(_)) => id.name.clone(),
            (None, None) => format!("{}/{}", id.kind.to_lowercase(), id.name),
        };
        let status = client.get::<Status>("status", &[json!(selection)]).await;
        status.map(|status| status.resources.iter().map(|resource| spelled(&resource.id)).collect())
    } else {
        return None;
    };
    client.close().await.and(names).ok()
}
