//! Every route, with all that it takes. Requests are checked by this table, and `openapi.json` is made from it.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;
use wherefore_model::notices::{TestNoticeRequest, TestedReceivers};
use wherefore_model::proposals::{ApproveRequest, Proposal, ProposalDetails, Proposals, RejectRequest};
use wherefore_model::redaction::{RedactRequest, Redaction};
use wherefore_model::request::{
    ActivateRequest, ApplyPlanRequest, ApplyRequest, CompactRequest, Compaction, ConfigureRequest,
    MoveRequest, Progress, Report, ResourcesRequest, RollbackRequest,
};
use wherefore_model::review::SavedPlan;
use wherefore_model::sources::{
    AddSourceRequest, Capabilities, PlanSourceRequest, SourceRequest, SyncSourceRequest,
};
use wherefore_model::verification::Verified;
use wherefore_query as query;

use crate::{About, Readiness};

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub struct Operation {
    pub path: &'static str,
    pub summary: &'static str,
    /// Lists of names. One that ends in `!` is required.
    parameters: &'static [&'static str],
    /// With one it is a POST, and otherwise a GET.
    pub body: Option<SchemaOf>,
    pub answer: Answer,
}

pub enum Answer {
    Json(SchemaOf),
    /// With its media type.
    Text(&'static str),
}

fn schema_of<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<T>()
}

const fn get<T: JsonSchema>(
    path: &'static str,
    summary: &'static str,
    parameters: &'static [&'static str],
) -> Operation {
    Operation { path, summary, parameters, body: None, answer: Answer::Json(schema_of::<T>) }
}

const fn post<Body: JsonSchema, T: JsonSchema>(path: &'static str, summary: &'static str) -> Operation {
    Operation { body: Some(schema_of::<Body>), ..get::<T>(path, summary, &[]) }
}

/// Where the caller is, which decides among resources of one name.
const CALLER: &str = "target context context_namespace cluster_endpoint cluster_uid";
const ONE: &str = "resource! namespace at";
const ANY: &str = "resource namespace at";
const MANY: &str = "kind set selector";
const EVENTS: &str = "since actor action type after with_parts";

pub const OPERATIONS: &[Operation] = &[
    get::<query::status::Status>(
        "/v1/status",
        "Sync and health",
        &[ANY, MANY, "with_parts problems limit continue", CALLER],
    ),
    get::<query::sets::Sets>("/v1/sets", "The sets", &["set at locations_only", CALLER]),
    get::<query::sources::Sources>("/v1/sources", "The sources", &["set at"]),
    get::<Proposals>("/v1/proposals", "The changes that wait for approval", &["set at"]),
    get::<ProposalDetails>("/v1/proposal", "A proposal, with its plan", &["id!"]),
    get::<query::clusters::Clusters>("/v1/clusters", "Cluster API's Clusters", &[ANY, "selector", CALLER]),
    get::<Value>("/v1/show", "An object as last observed", &[ONE, "desired", CALLER]),
    get::<query::why::Why>("/v1/why", "A resource's last change, and what holds it", &[ONE, "field", CALLER]),
    get::<query::why::WhyEvent>("/v1/why-event", "An event's causes and effects", &["event!", ANY, CALLER]),
    get::<query::blame::Blame>("/v1/blame", "Who gave each field its value", &[ONE, CALLER]),
    get::<query::diff::Diff>(
        "/v1/diff",
        "How two points in history differ",
        &["from! to desired", ANY, MANY, CALLER],
    ),
    get::<query::graph::Dependencies>("/v1/graph", "The dependency graph", &[ANY, CALLER]),
    get::<query::history::RootCauses>(
        "/v1/history",
        "Root causes",
        &[ANY, MANY, "since until actor with_parts limit depth text zone fights", CALLER],
    ),
    get::<query::history::RootEffects>(
        "/v1/effects",
        "What followed from a root cause",
        &["roots! own resource namespace since until after", CALLER],
    ),
    get::<query::explanations::Explanations>(
        "/v1/explanations",
        "The root causes, and the chain of every event",
        &["namespace since", CALLER],
    ),
    get::<query::activity::Activity>("/v1/activity", "How many events there were when", &["since until at"]),
    get::<query::overview::Overview>("/v1/overview", "All that is managed, problems first", &["at"]),
    get::<query::object::ObjectDetails>("/v1/object", "An object's status and documents", &[ONE, CALLER]),
    get::<query::object::Neighbours>("/v1/neighbours", "What an object uses and is used by", &[ONE, CALLER]),
    get::<query::object::VersionList>("/v1/versions", "An object's versions", &[ONE, "before", CALLER]),
    get::<query::search::Matches>("/v1/search", "Objects, by name or by field", &["text! at"]),
    get::<query::names::Names>("/v1/names", "The namespaces, kinds and sets of the history", &[]),
    get::<query::head::HistoryHead>("/v1/head", "Where the history ends", &["after daemon"]),
    get::<query::log::LogPage>(
        "/v1/log",
        "A page of events",
        &[ANY, MANY, EVENTS, "until before limit wait", CALLER],
    ),
    Operation {
        answer: Answer::Text("text/event-stream"),
        ..get::<()>(
            "/v1/log/stream",
            "Events as they come. It resumes after Last-Event-ID",
            &["resource namespace", MANY, EVENTS, CALLER],
        )
    },
    get::<Capabilities>("/v1/capabilities", "What a chart is told of a set's cluster", &["set!"]),
    get::<Verified>("/v1/verify", "Check the whole journal", &["head"]),
    get::<Progress>("/v1/progress", "How far a change has got", &["ticket!"]),
    get::<About>("/v1/daemon", "The daemon's version and process", &[]),
    get::<Value>("/v1/openapi.json", "This document", &[]),
    post::<ApplyRequest, Report>("/v1/apply", "Record manifests, and apply them"),
    post::<ApplyRequest, Report>("/v1/plan", "What an apply would do"),
    post::<ApplyRequest, SavedPlan>("/v1/save-plan", "A plan that can be applied later"),
    post::<ApplyPlanRequest, Report>("/v1/apply-plan", "Apply a saved plan, unless it is stale"),
    post::<ResourcesRequest, Report>("/v1/delete", "Withdraw resources, and delete them"),
    post::<ResourcesRequest, Report>("/v1/forget", "Stop managing resources"),
    post::<ResourcesRequest, Report>("/v1/pause", "Hold all actions on resources"),
    post::<ResourcesRequest, Report>("/v1/resume", "End a pause"),
    post::<ConfigureRequest, Report>("/v1/configure", "Change a set's rules"),
    post::<AddSourceRequest, Report>("/v1/add-source", "Have a set follow a git repository, or change how"),
    post::<SyncSourceRequest, Report>("/v1/sync-source", "Fetch a source now, and apply it"),
    post::<PlanSourceRequest, Report>(
        "/v1/plan-source",
        "What a source's next sync, or a pull request, would do",
    ),
    post::<SourceRequest, Report>("/v1/pause-source", "Take no new commit"),
    post::<SourceRequest, Report>("/v1/resume-source", "Take new commits again"),
    post::<SourceRequest, Report>("/v1/remove-source", "Stop following, and delete nothing"),
    post::<RollbackRequest, Report>("/v1/rollback", "Restore an earlier desired state"),
    post::<MoveRequest, Report>("/v1/move", "Apply a set to a rebuilt cluster"),
    post::<ApproveRequest, Report>("/v1/approve", "Carry out a proposal, unless it is stale"),
    post::<RejectRequest, Proposal>("/v1/reject", "End a proposal"),
    post::<TestNoticeRequest, TestedReceivers>("/v1/test-notice", "Send a notice to each receiver"),
    post::<ActivateRequest, Report>("/v1/activate", "Let an imported or restored state act"),
    post::<CompactRequest, Compaction>("/v1/compact", "Replace older events with a snapshot"),
    post::<RedactRequest, Redaction>("/v1/redact", "Erase a value from a journal in PostgreSQL"),
    get::<Value>("/healthz", "Whether the process is alive", &[]),
    get::<Readiness>("/readyz", "Whether it is watching and acting", &[]),
    Operation { answer: Answer::Text("text/plain"), ..get::<()>("/metrics", "Metrics for Prometheus", &[]) },
];

impl Operation {
    pub fn at(path: &str) -> Option<&'static Self> {
        OPERATIONS.iter().find(|operation| operation.path == path)
    }

    /// Each with whether it is required.
    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, bool)> + use<> {
        let names = self.parameters.iter().flat_map(|names| names.split(' '));
        names.map(|name| name.strip_suffix('!').map_or((name, false), |name| (name, true)))
    }
}
