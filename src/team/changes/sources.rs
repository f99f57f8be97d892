//! A set's source.

use axum::response::Response;
use wherefore_model::Result;
use wherefore_model::request::WaitOptions;
use wherefore_model::sources::{
    AddSourceRequest, PlanSourceRequest, SourceRequest, SourceSettings, SyncSourceRequest,
};
use wherefore_query::sources::RecordedSource;

use super::{ADMIN, APPLY, Gate, PLAN, only_local};

pub async fn change(gate: Gate, verb: &'static str, request: SourceRequest) -> Result<Response> {
    gate.pass(&gate.enter(verb, &request.name).await?, &request, WaitOptions::default()).await
}

pub async fn sync(gate: Gate, request: SyncSourceRequest) -> Result<Response> {
    gate.pass(&gate.enter(APPLY, &request.name).await?, &request, request.wait_options).await
}

pub async fn plan(gate: Gate, request: PlanSourceRequest) -> Result<Response> {
    gate.pass(&gate.enter(PLAN, &request.name).await?, &request, WaitOptions::default()).await
}

pub async fn add(gate: Gate, mut request: AddSourceRequest) -> Result<Response> {
    if request.settings.location.is_some() {
        return Err(only_local("a location: the set alone says where a change goes"));
    }
    let (set, name) = (gate.enter(ADMIN, &request.name).await?, request.name.clone());
    let before = gate.daemon.engine.read(move |view| Ok(RecordedSource::read(view, &name).ok())).await?;
    let settings = confined(request.settings, before.map(|source| source.settings))?;
    request.settings = SourceSettings { location: Some(set.location.clone()), ..settings };
    gate.pass(&set, &request, WaitOptions::default()).await
}

/// A source that was added on the daemon's machine keeps its credentials, for as long as it reads the same files.
fn confined(settings: SourceSettings, before: Option<SourceSettings>) -> Result<SourceSettings> {
    // All that says where files are read from, or with what.
    let access = |settings: &SourceSettings| SourceSettings {
        reference: Default::default(),
        renderer: None,
        location: None,
        namespace: String::new(),
        create_namespace: false,
        release: None,
        adopt: false,
        prune: false,
        skip_schema_validation: false,
        interval_seconds: None,
        ..settings.clone()
    };
    let wanted = access(&settings);
    if before.is_some_and(|before| access(&before) == wanted) {
        return Ok(settings);
    }
    let SourceSettings { git, path, values, chart_hosts, anonymous, .. } = wanted.clone();
    if !git.starts_with("https://") {
        return Err(only_local(
            "a repository by a path or with ssh, which would use the daemon's files or keys",
        ));
    } else if wanted
        != (SourceSettings { git, path, values, chart_hosts, anonymous, ..SourceSettings::default() })
    {
        return Err(only_local(
            "a file or a credential of the daemon's, or --trusted, nor use one for other files",
        ));
    }
    Ok(SourceSettings { anonymous: true, ..settings })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use wherefore_model::ErrorReason;

    use super::*;

    fn settings(mut more: Value) -> SourceSettings {
        more.as_object_mut().unwrap().entry("git").or_insert("https://git.example.com/shop".into());
        serde_json::from_value(more).unwrap()
    }

    #[test]
    fn a_new_source_names_nothing_of_the_daemons_and_is_fetched_anonymously() {
        assert!(confined(settings(json!({"path": "app", "prune": true})), None).unwrap().anonymous);
        let files =
            ["signers", "gpg_keyring", "sops_key", "ssh_key", "known_hosts", "credentials", "ca_file"];
        let others = [
            json!({"git": "/srv/git/shop"}),
            json!({"git": "git@git.example.com:shop"}),
            json!({"trusted": true}),
            json!({"reveal_secrets": true}),
            json!({"aws": {"profile": "prod"}}),
        ];
        for given in files.map(|file| json!({file: "/etc/key"})).into_iter().chain(others) {
            let refusal = confined(settings(given.clone()), None).unwrap_err();
            assert_eq!(refusal.reason, Some(ErrorReason::Forbidden), "{given}");
        }
    }

    #[test]
    fn an_edit_keeps_credentials_only_for_the_same_files() {
        let before = || Some(settings(json!({"sops_key": "/etc/key", "path": "shop"})));
        let edit = settings(json!({"sops_key": "/etc/key", "path": "shop", "reference": {"tag": "v2"}}));
        assert_eq!(confined(edit.clone(), before()).unwrap(), edit);
        assert!(confined(SourceSettings { path: "bank".into(), ..edit.clone() }, before()).is_err());
        assert!(
            confined(SourceSettings { git: "https://other.example.com/a".into(), ..edit }, before()).is_err()
        );

        let anonymous = Some(settings(json!({"anonymous": true})));
        assert!(confined(settings(json!({})), anonymous).unwrap().anonymous);
    }
}
