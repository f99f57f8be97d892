//! From the claims of an ID token to a user, as the API server's `--oidc-*` flags have it.

use serde_json::Value;
use wherefore_kube::reviews::UserInfo;
use wherefore_model::{Error, Result};

const EMAIL: &str = "email";
const RESERVED: &str = "system:";

#[derive(Clone, Default)]
pub struct ClaimMapping {
    /// Without one, `sub`.
    pub username_claim: Option<String>,
    /// Without one, the issuer and `#`, unless the claim is `email`. `-` stands for none.
    pub username_prefix: Option<String>,
    pub groups_claim: Option<String>,
    pub groups_prefix: Option<String>,
}

impl ClaimMapping {
    pub fn user(&self, issuer: &str, claims: &Value) -> Result<UserInfo> {
        let claim = self.username_claim.as_deref().unwrap_or("sub");
        let name = claims[claim].as_str().filter(|name| !name.is_empty()).ok_or_else(|| {
            Error::forbidden(format_args!("the ID token has no claim {claim}"))
                .hint("check the daemon's oidc-username-claim and oidc-scopes")
        })?;
        if claim == EMAIL && claims.get("email_verified").is_some_and(|is_verified| is_verified != true) {
            return Err(Error::forbidden("the identity provider has not verified your e-mail address"));
        }
        let username = match self.username_prefix.as_deref() {
            None if claim != EMAIL => format!("{issuer}#{name}"),
            None | Some("-") => name.into(),
            Some(prefix) => format!("{prefix}{name}"),
        };
        let groups = match self.groups_claim.as_ref().map_or(&Value::Null, |claim| &claims[claim]) {
            Value::Null => Some(Vec::new()),
            Value::Array(groups) => groups.iter().map(Value::as_str).collect(),
            other => other.as_str().map(|group| vec![group]),
        };
        let groups = groups.ok_or_else(|| Error::forbidden("the ID token's groups are not texts"))?;
        let prefix = self.groups_prefix.as_deref().unwrap_or_default();
        let mut groups = Vec::from_iter(groups.into_iter().map(|group| format!("{prefix}{group}")));
        if let Some(reserved) = groups.iter().chain([&username]).find(|name| name.starts_with(RESERVED)) {
            return Err(Error::forbidden(format_args!("{reserved} is one of Kubernetes' own names"))
                .hint("give the daemon an oidc-username-prefix and an oidc-groups-prefix"));
        }
        groups.push("system:authenticated".into());
        Ok(UserInfo { username, groups, ..UserInfo::default() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn user([claim, prefix]: [Option<&str>; 2], claims: Value) -> Option<String> {
        let (username_claim, username_prefix) = (claim.map(Into::into), prefix.map(Into::into));
        let mapping = ClaimMapping {
            username_claim,
            username_prefix,
            groups_claim: Some("groups".into()),
            groups_prefix: None,
        };
        let user = mapping.user("https://id", &claims).ok()?;
        Some(format!("{} in {}", user.username, user.groups.join(" ")))
    }

    #[test]
    fn names_get_the_prefixes_that_the_api_server_gives_them() {
        let claims = json!({"sub": "7", "email": "a@example.com", "groups": "shop"});
        for (settings, name) in [
            ([None, None], "https://id#7"),
            ([None, Some("-")], "7"),
            ([Some("email"), None], "a@example.com"),
            ([Some("email"), Some("oidc:")], "oidc:a@example.com"),
        ] {
            assert_eq!(user(settings, claims.clone()), Some(format!("{name} in shop system:authenticated")));
        }
    }

    #[test]
    fn reserved_unverified_and_missing_names_are_refused() {
        for claims in [
            json!({"email": "system:admin"}),
            json!({"email": "a@example.com", "groups": ["shop", "system:masters"]}),
            json!({"email": "a@example.com", "groups": [7]}),
            json!({"email": "a@example.com", "email_verified": false}),
            json!({"sub": "7"}),
        ] {
            assert_eq!(user([Some("email"), None], claims.clone()), None, "{claims}");
        }
    }
}
