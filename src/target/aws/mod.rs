//! AWS: CloudFormation stacks as objects, and the look-ups that composing them needs.

mod account;
mod calls;
mod change_set;
mod drift;
mod ec2;
pub mod eks;
mod events;
pub mod execute;
mod lookup;
mod operation;
mod replacement;
mod request;
mod s3;
mod signed;
pub mod stacks;
#[cfg(test)]
mod tests;
pub mod watch;

pub use account::{Account, account_id};
pub use lookup::look_up;
