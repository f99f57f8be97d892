//! Where a set's AWS credentials come from. Events store it, so fields are only added. It holds no secret.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Result};

const LONGEST_NAME: usize = 2048;

/// With neither member, the credentials are found as the AWS CLI finds them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct AwsCredentials {
    /// A profile in AWS's shared files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The ARN of a role to assume.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
}

impl AwsCredentials {
    pub fn is_default(&self) -> bool {
        self.profile.is_none() && self.role.is_none()
    }

    pub fn of_role(role: String) -> Self {
        Self { profile: None, role: Some(role) }
    }

    /// The account that the role is in.
    pub fn account(&self) -> Option<&str> {
        self.role.as_ref()?.split(':').nth(4)
    }

    pub fn check(&self) -> Result<()> {
        let is_name = |name: &str| {
            !name.trim().is_empty() && name.len() <= LONGEST_NAME && !name.contains(char::is_control)
        };
        if self.profile.as_deref().is_some_and(|profile| !is_name(profile)) {
            return Err(
                Error::input("the AWS profile has no usable name").hint("see: aws configure list-profiles")
            );
        }
        if self.role.as_deref().is_some_and(|role| !is_name(role) || !is_role_arn(role)) {
            return Err(Error::input("the AWS role is not given by its ARN")
                .hint("it looks like arn:aws:iam::123456789012:role/deploy"));
        }
        Ok(())
    }
}

pub fn is_aws_account_id(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_role_arn(text: &str) -> bool {
    let ["arn", partition, "iam", "", account, resource] = Vec::from_iter(text.splitn(6, ':'))[..] else {
        return false;
    };
    let has_name = resource.strip_prefix("role/").is_some_and(|name| !name.is_empty() && !name.contains(' '));
    partition.starts_with("aws") && is_aws_account_id(account) && has_name
}

impl Display for AwsCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.profile, &self.role) {
            (None, None) => f.write_str("the AWS credentials"),
            (Some(profile), None) => write!(f, "the credentials of AWS profile {profile}"),
            (None, Some(role)) => write!(f, "the credentials of role {role}"),
            (Some(profile), Some(role)) => {
                write!(f, "the credentials of role {role} (through profile {profile})")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Location;

    #[test]
    fn a_location_without_credentials_keeps_its_bytes_and_one_with_them_its_place() {
        let stored = r#"{"kind":"aws","account":"1","region":"eu-west-1"}"#;
        let plain: Location = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&plain).unwrap(), stored);

        let chosen: Location =
            serde_json::from_str(&stored.replace('}', r#","credentials":{"profile":"prod"}}"#)).unwrap();
        assert!(chosen != plain && chosen.is_same_place(&plain));
        assert_eq!(chosen.to_string(), "aws:1:eu-west-1");
        assert!(!chosen.is_same_place(&Location::aws("2", "eu-west-1")));
    }
}
