//! Sources: git repositories that sets follow. Events store these types, so fields and variants are only added.

mod causes;
mod requests;
mod revision;
mod settings;

pub use self::causes::{Cause, Edit, EditKind, FieldCause, FieldTrace};
pub use self::requests::{
    AddSourceRequest, ChartInput, Consent, PlanSourceRequest, RefPlan, RefPlanGroup, ReviewedChange,
    SourceRequest, Sync, SyncSourceRequest,
};
pub use self::revision::{Capabilities, CommitInfo, Revision, SourceMark, SourceRecord, SyncProblem};
pub use self::settings::{Reference, Renderer, SourceSettings};
