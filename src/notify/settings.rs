//! A `[[notify]]` table of the settings. A URL is a secret, so no refusal quotes one.

use std::path::PathBuf;

use http::Uri;
use serde::Deserialize;
use wherefore_model::ALL_SETS;
use wherefore_model::notices::{Notice, NoticeType};

#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "Table")]
pub struct ReceiverSettings {
    pub(crate) url: Uri,
    /// Without one, it is Slack.
    pub(crate) secret_file: Option<PathBuf>,
    pub(crate) ca_file: Option<PathBuf>,
    sets: Option<Vec<String>>,
    types: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    rename_all = "kebab-case",
    expecting = "a table that starts with the line [[notify]]"
)]
struct Table {
    slack: Option<String>,
    webhook: Option<String>,
    secret_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    sets: Option<Vec<String>>,
    types: Option<Vec<String>>,
}

impl TryFrom<Table> for ReceiverSettings {
    type Error = String;

    fn try_from(Table { slack, webhook, secret_file, ca_file, sets, types }: Table) -> Result<Self, String> {
        let url = match (slack, webhook, &secret_file) {
            (Some(url), None, None) | (None, Some(url), Some(_)) => url,
            (None, Some(_), None) => return Err("a webhook needs a secret-file".into()),
            (Some(_), None, Some(_)) => {
                return Err("slack takes no secret-file; its URL is the secret".into());
            }
            _ => return Err("each [[notify]] table needs either slack or webhook".into()),
        };
        let url = url.trim().parse::<Uri>().ok().filter(|url| match url.scheme_str() {
            _ if url.authority().is_none_or(|authority| authority.as_str().contains('@')) => false,
            Some("http") => wherefore_api::is_loopback(url),
            scheme => scheme == Some("https"),
        });
        let url = url.ok_or("a receiver's URL must be https, or http on loopback, and have no user name")?;
        if [&sets, &types].into_iter().flatten().any(Vec::is_empty) {
            return Err("sets or types is empty, so nothing would be sent; leave it out for all".into());
        }
        if let Some(word) =
            types.iter().flatten().find(|word| !NoticeType::ALL.iter().any(|it| it.answers_to(word)))
        {
            let known = NoticeType::ALL.map(|kind| kind.to_string()).join(", ");
            return Err(format!("there is no type of notice `{word}`; there are {known}"));
        }
        if let Some(set) =
            sets.iter().flatten().find(|set| set.is_empty() || set.contains(['*', '?', ',', ' ']))
        {
            return Err(format!("`{set}` is no set's name; list each in full"));
        }
        Ok(Self { url, secret_file, ca_file, sets, types })
    }
}

impl std::fmt::Debug for ReceiverSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = if self.secret_file.is_some() { "webhook" } else { "slack" };
        write!(f, "{kind} at {}", self.url.host().unwrap_or_default())
    }
}

impl ReceiverSettings {
    pub(crate) fn wants(&self, Notice { kind, data, .. }: &Notice) -> bool {
        let is_about = |set: &String| data.sets.iter().any(|own| own == set || own == ALL_SETS);
        self.types.as_ref().is_none_or(|types| types.iter().any(|word| kind.answers_to(word)))
            && self.sets.as_ref().is_none_or(|sets| sets.iter().any(is_about))
    }
}
