//! AWS: CloudFormation stacks as objects, and the look-ups that composing them needs.

mod account;
mod ec2;
pub mod eks;
mod lookup;
mod s3;
mod signed;

pub use account::{Account, account_id};
pub use lookup::look_up;
