//! The name by which a cluster knows the caller.

use std::time::Duration;

use http::Method;
use secrecy::ExposeSecret;
use serde_json::json;
use wherefore_kinds::causes::users;
use wherefore_model::{Digest, Person};

use super::http::{Api, Reply};
use super::kubeconfig::configure;
use super::transport::Transport;

const REVIEWS: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
/// A name is not worth holding up a command for.
const TIMEOUT: Duration = Duration::from_secs(2);

/// The same as long as the context has the same cluster and credentials. `None` if a plugin supplies those.
pub fn credentials_digest(context: Option<&str>) -> Option<Digest> {
    let (config, _) = configure(context).ok()?;
    let user = &config.auth_info;
    if user.exec.is_some() || user.auth_provider.is_some() {
        return None;
    }
    let files = [&user.token_file, &user.client_certificate].map(|path| std::fs::read(path.as_ref()?).ok());
    let token = user.token.as_ref().map(ExposeSecret::expose_secret);
    let cluster = (config.cluster_url.to_string(), &config.root_cert);
    let all = json!([cluster, token, files, user.client_certificate_data, user.username, user.impersonate]);
    Some(Digest::of(all.to_string().as_bytes()))
}

/// Asks once. `None` if that fails in any way.
pub async fn whoami(context: Option<&str>) -> Option<Person> {
    let api = Api::new(Transport::new(configure(context).ok()?.0).ok()?).without_retries();
    users::person(&tokio::time::timeout(TIMEOUT, user_info(&api)).await.ok()?.ok()?, "")
}

pub(crate) async fn user_info(api: &Api) -> Reply {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    Ok(api.call(Method::POST, REVIEWS, Some(("application/json", &review))).await?["status"]["userInfo"]
        .take())
}
