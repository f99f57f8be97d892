//! What is stored or sent: ids, documents, field paths, events, requests and errors. No I/O, and no rule about any kind.

mod actor;
mod attribution;
mod audit_log;
mod aws_credentials;
mod change_set;
mod decision;
pub mod diff;
mod document;
mod duration;
mod error;
mod event;
mod field_error;
pub mod field_lines;
mod head;
mod health;
mod id;
mod join_keys;
mod json_meter;
mod kind_info;
pub mod leadership;
pub mod limits;
mod list_index;
mod location;
mod lookups;
pub mod manifest;
mod moment;
pub mod notices;
pub mod object;
pub mod ownership;
pub mod parallel;
mod path;
pub mod policy;
pub mod proposals;
pub mod provider;
mod raw_manifest;
pub mod redaction;
mod report;
pub mod request;
pub mod review;
mod scan;
pub mod scope;
mod selection;
mod service_account;
pub mod sources;
pub mod text;
pub mod token;
pub mod verification;
mod waves;

pub use actor::{Actor, Caller, Grant};
pub use attribution::{Attribution, AuditedRequest, Evidence, HelmRevision, Mutation, Person, Strength};
pub use audit_log::AuditLogStatus;
pub use aws_credentials::{AwsCredentials, is_aws_account_id};
pub use change_set::{ChangeSet, ResourceAction, ResourceChange};
pub use decision::{
    Action, ClusterState, FailureReason, Hold, Outcome, ProviderError, Retry, Skip, Until, Verb, Wait,
};
pub use document::{Digest, Document, REDACTED, RESERVED_KEY};
pub use duration::parse_duration;
pub use error::{Class, Context, Error, ErrorReason, Result};
pub use event::{
    Command, Commit, Composed, Declaration, DocumentRole, Erased, Event, EventKind, Gap, HookPhase, NewEvent,
    Prune, Returned, Seq, Source,
};
pub use field_error::{FieldError, FieldResult};
pub use head::{CompactionPoint, Head};
pub use health::Health;
pub use id::{ALL_SETS, HIDDEN, OUR_API_VERSION, OUR_GROUP, ResourceId};
pub use join_keys::{JoinKeys, Relation, UidKey};
pub use json_meter::JsonMeter;
pub use kind_info::KindInfo;
pub use list_index::{NameIndex, PathResolver};
pub use location::{ClusterIdentity, Location};
pub use lookups::Lookups;
pub use manifest::Manifest;
pub use moment::Moment;
pub use path::{FieldPath, Segment};
pub use raw_manifest::RawManifest;
pub use report::{ActionKind, Reason};
pub use scan::{CopyUser, Related, Scan, ScanRequest, ScanResult, Users};
pub use selection::Selection;
pub use service_account::ServiceAccount;
pub use waves::{Trouble, Turn, TurnStep, Waves};
