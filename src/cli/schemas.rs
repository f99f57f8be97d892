//! Generates `schema/*.json`, and checks that the committed files are current.

use schemars::schema_for;
use wherefore_model::request::{
    ActivateRequest, ApplyRequest, MoveRequest, Progress, Report, ResourcesRequest, RollbackRequest,
};
use wherefore_query as query;
use wherefore_store::maintenance;

#[test]
fn the_committed_schemas_are_current() {
    let schemas = [
        ("event", schema_for!(query::log::LogEntry)),
        ("apply-request", schema_for!(ApplyRequest)),
        ("resources-request", schema_for!(ResourcesRequest)),
        ("report", schema_for!(Report)),
        ("progress", schema_for!(Progress)),
        ("status", schema_for!(query::status::Status)),
        ("clusters", schema_for!(query::clusters::Clusters)),
        ("why", schema_for!(query::why::Why)),
        ("why-event", schema_for!(query::why::WhyEvent)),
        ("blame", schema_for!(query::blame::Blame)),
        ("diff", schema_for!(query::diff::Diff)),
        ("log", schema_for!(query::log::LogPage)),
        ("history", schema_for!(query::history::RootCauses)),
        ("ingest", schema_for!(wherefore_audit::ingest::Ingestion)),
        ("graph", schema_for!(query::graph::Dependencies)),
        ("sets", schema_for!(query::sets::Sets)),
        ("sources", schema_for!(query::sources::Sources)),
        ("notice", schema_for!(wherefore_model::notices::Notice)),
        ("proposals", schema_for!(wherefore_model::proposals::Proposals)),
        ("proposal", schema_for!(wherefore_model::proposals::ProposalDetails)),
        ("add-source-request", schema_for!(wherefore_model::sources::AddSourceRequest)),
        ("sync-source-request", schema_for!(wherefore_model::sources::SyncSourceRequest)),
        ("readiness", schema_for!(wherefore_api::Readiness)),
        ("rollback-request", schema_for!(RollbackRequest)),
        ("move-request", schema_for!(MoveRequest)),
        ("activate-request", schema_for!(ActivateRequest)),
        ("export", schema_for!(maintenance::export::Line<wherefore_model::Event>)),
        ("verify", schema_for!(wherefore_model::verification::Verified)),
        ("replay", schema_for!(maintenance::replay::Replay)),
        ("redact", schema_for!(wherefore_model::redaction::Redaction)),
        ("compact-request", schema_for!(wherefore_model::request::CompactRequest)),
        ("compact", schema_for!(wherefore_model::request::Compaction)),
        ("backup", schema_for!(maintenance::backup::Copied)),
        ("configure-request", schema_for!(wherefore_model::request::ConfigureRequest)),
        ("apply-plan-request", schema_for!(wherefore_model::request::ApplyPlanRequest)),
        ("saved-plan", schema_for!(wherefore_model::review::SavedPlan)),
        ("error", schema_for!(wherefore_api::Refusal)),
    ];
    let openapi = ("openapi", wherefore_api::openapi_document().try_into().unwrap());
    for (name, schema) in schemas.into_iter().chain([openapi]) {
        let path = wherefore_test_support::in_repository(format!("schema/{name}.json"));
        let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let committed = std::fs::read_to_string(&path).unwrap_or_default();
        assert!(
            committed == text,
            "schema/{name}.json is stale; run: UPDATE_SCHEMAS=1 cargo test --lib schemas"
        );
    }
}
