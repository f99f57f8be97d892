//! AWS: CloudFormation stacks as objects, and the look-ups that composing them needs.

mod account;
pub mod audit_logs;
mod bare_nodegroup;
mod calls;
mod change_set;
mod drain;
mod drift;
mod dry_run;
mod ec2;
mod eks;
mod events;
mod execute;
mod live_nodegroup;
mod lookup;
mod nodegroups;
mod operation;
mod progress;
mod provider;
mod request;
mod s3;
mod signed;
mod stacks;
#[cfg(test)]
mod tests;
mod watch;

pub use account::{Account, Accounts, CredentialsError};
pub use lookup::look_up;
pub use nodegroups::remote_nodegroups;
pub use provider::{Aws, Intervals};
