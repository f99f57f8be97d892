//! From the daemon's settings to those of its HTTPS listener.

use wherefore_model::{Error, Result};
use wherefore_team::{ClaimMapping, HttpsSettings, OidcSettings};

use super::DaemonOptions;
use crate::audit_logs::AuditLog;

pub(super) fn needs(setting: &str, needed: &str) -> Error {
    Error::input(format!("the setting {setting} needs {needed}")).hint("see: wherefore daemon --help")
}

/// Each setting comes with whether it is given.
pub(super) fn refuse_any<const N: usize>(settings: [(&str, bool); N], needed: &str) -> Result<()> {
    settings.into_iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(name, _)| Err(needs(name, needed)))
}

impl DaemonOptions {
    pub fn for_https(&self) -> Result<Option<HttpsSettings>> {
        let oidc = self.for_oidc()?;
        let Some(address) = self.https else {
            let given = [
                ("tls-cert", self.tls_cert.is_some()),
                ("advertise-address", self.advertise_address.is_some()),
                ("tls-key", self.tls_key.is_some()),
                ("home-context", self.home_context.is_some()),
                ("cluster-tokens", self.cluster_tokens == Some(true)),
                ("oidc-issuer-url", oidc.is_some()),
                ("github-secret-file", self.github_secret_file.is_some()),
                ("gitlab-token-file", self.gitlab_token_file.is_some()),
                ("audit-log with a webhook", self.audit_log.iter().any(AuditLog::is_webhook)),
            ];
            return refuse_any(given, "https").map(|()| None);
        };
        Ok(Some(HttpsSettings {
            address: address.0,
            certificate: self.tls_cert.clone().ok_or_else(|| needs("https", "tls-cert"))?,
            key: self.tls_key.clone().ok_or_else(|| needs("https", "tls-key"))?,
            home_context: self.home_context.clone(),
            accepts_cluster_tokens: self.cluster_tokens == Some(true),
            oidc,
        }))
    }

    fn for_oidc(&self) -> Result<Option<OidcSettings>> {
        let Some(issuer) = self.oidc_issuer_url.clone() else {
            let given = [
                ("oidc-client-id", self.oidc_client_id.is_some()),
                ("oidc-client-secret-file", self.oidc_client_secret_file.is_some()),
                ("oidc-ca-file", self.oidc_ca_file.is_some()),
                ("oidc-scopes", !self.oidc_scopes.is_empty()),
                ("oidc-username-claim", self.oidc_username_claim.is_some()),
                ("oidc-username-prefix", self.oidc_username_prefix.is_some()),
                ("oidc-groups-claim", self.oidc_groups_claim.is_some()),
                ("oidc-groups-prefix", self.oidc_groups_prefix.is_some()),
            ];
            return refuse_any(given, "oidc-issuer-url").map(|()| None);
        };
        if self.oidc_groups_claim.is_none() {
            refuse_any([("oidc-groups-prefix", self.oidc_groups_prefix.is_some())], "oidc-groups-claim")?;
        }
        Ok(Some(OidcSettings {
            public_url: self.public_origin()?.ok_or_else(|| needs("oidc-issuer-url", "public-url"))?,
            issuer,
            client_id: self
                .oidc_client_id
                .clone()
                .ok_or_else(|| needs("oidc-issuer-url", "oidc-client-id"))?,
            client_secret_file: self.oidc_client_secret_file.clone(),
            ca_file: self.oidc_ca_file.clone(),
            scopes: self.oidc_scopes.clone(),
            claims: ClaimMapping {
                username_claim: self.oidc_username_claim.clone(),
                username_prefix: self.oidc_username_prefix.clone(),
                groups_claim: self.oidc_groups_claim.clone(),
                groups_prefix: self.oidc_groups_prefix.clone(),
            },
        }))
    }

    pub(super) fn web_view_origin(&self) -> Result<Option<String>> {
        let own =
            self.https.map(|address| address.0).filter(|it| !it.ip().is_unspecified() && it.port() != 0);
        Ok(self.public_origin()?.or(own.map(|address| format!("https://{address}"))))
    }

    fn public_origin(&self) -> Result<Option<String>> {
        let origin = self.public_url.as_deref().map(wherefore_api::https_origin).transpose();
        origin.map_err(|problem| Error::input(problem).at("public-url"))
    }
}
