//! AWS: CloudFormation stacks as objects, and the look-ups that composing them needs.

mod account;

pub use account::{Account, account_id};
