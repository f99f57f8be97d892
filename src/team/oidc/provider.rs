//! The identity provider: the code flow with PKCE, and refreshing.

use std::path::Path;
use std::time::Duration;

use axum::body::Body;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use jiff::Timestamp;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreIdToken, CoreProviderMetadata,
    CoreTokenResponse,
};
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, NonceVerifier, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, TokenResponse,
};
use serde_json::Value;
use tokio::sync::OnceCell;
use wherefore_api::{HttpsClient, read_secret};
use wherefore_model::{Class, Context, Error, Result};

use super::{CALLBACK, OidcSettings};
use crate::expiring::Expiring;
use crate::tokens::unauthorized;

const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 1 << 20;
/// Each is asked for if the provider says that it has it. Some refuse one that they do not know.
const USUAL_SCOPES: [&str; 4] = ["email", "profile", "groups", "offline_access"];

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub struct Provider {
    settings: OidcSettings,
    issuer: IssuerUrl,
    https: HttpsClient,
    /// With its keys, which it may replace at any time.
    metadata: Expiring<(), OnceCell<Result<CoreProviderMetadata>>>,
}

/// What a browser keeps between leaving for the provider and coming back.
pub struct Challenge {
    pub state: String,
    pub nonce: String,
    pub verifier: String,
}

pub struct Issued {
    /// Those of the ID token, which is verified. A refresh need not bring one.
    pub claims: Option<Value>,
    pub expires: Timestamp,
    pub refresh_token: Option<RefreshToken>,
}

fn failure(task: &str, cause: &dyn std::error::Error) -> Error {
    let causes = std::iter::successors(Some(cause), |cause| cause.source()).map(ToString::to_string);
    tracing::warn!("cannot {task}: {}", Vec::from_iter(causes).join(": "));
    Error::new(Class::Busy, format!("cannot {task}")).hint("try again; the daemon's log has the cause")
}

fn secret_in(file: &Path) -> Result<ClientSecret> {
    read_secret("oidc-client-secret-file", file).map(ClientSecret::new)
}

impl Provider {
    pub fn new(settings: OidcSettings) -> Result<Self> {
        let refusal = || Error::input("oidc-issuer-url: expected a URL that starts with https://");
        let issuer = IssuerUrl::new(settings.issuer.clone()).ok().filter(|url| url.url().scheme() == "https");
        let issuer = issuer.ok_or_else(refusal)?;
        let https = HttpsClient::new(&issuer.parse().map_err(|_| refusal())?, settings.ca_file.as_deref())?;
        settings.client_secret_file.as_deref().map(secret_in).transpose()?;
        Ok(Self { settings, issuer, https, metadata: Expiring::default() })
    }

    fn http(
        &self,
    ) -> impl Fn(HttpRequest) -> futures::future::BoxFuture<'static, Result<HttpResponse>> + use<> {
        let https = self.https.clone();
        move |request| {
            let https = https.clone();
            Box::pin(async move {
                let answer =
                    tokio::time::timeout(TIMEOUT, https.send(request.map(Body::from), LARGEST_ANSWER)).await;
                let response =
                    answer.cannot("get an answer")?.map_err(|failure| Error::failed(failure.cause))?;
                Ok(response.map(Vec::from))
            })
        }
    }

    async fn metadata(&self) -> Result<CoreProviderMetadata> {
        let discover = async || {
            let discovered = CoreProviderMetadata::discover_async(self.issuer.clone(), &self.http()).await;
            discovered.map_err(|cause| failure("reach the identity provider", &cause))
        };
        self.metadata.get(&()).get_or_init(discover).await.clone()
    }

    fn client(&self, metadata: CoreProviderMetadata) -> Result<Client> {
        let secret = self.settings.client_secret_file.as_deref().map(secret_in).transpose();
        let secret = secret.map_err(|cause| failure("read the client's secret", &cause))?;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic =
            methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let callback =
            RedirectUrl::new(format!("{}{CALLBACK}", self.settings.public_url)).cannot("read public-url")?;
        let client = CoreClient::from_provider_metadata(
            metadata,
            ClientId::new(self.settings.client_id.clone()),
            secret,
        );
        Ok(client.set_redirect_uri(callback).set_auth_type(if takes_basic {
            AuthType::BasicAuth
        } else {
            AuthType::RequestBody
        }))
    }

    /// With the address to send the browser to.
    pub async fn challenge(&self) -> Result<(Challenge, String)> {
        let metadata = self.metadata().await?;
        let offered = metadata.scopes_supported().into_iter().flatten();
        let scopes = match &self.settings.scopes[..] {
            [] => Vec::from_iter(offered.filter(|scope| USUAL_SCOPES.contains(&scope.as_str())).cloned()),
            chosen => chosen.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new).collect(),
        };
        let (client, (challenge, verifier)) =
            (self.client(metadata)?, PkceCodeChallenge::new_random_sha256());
        let request = client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            Nonce::new_random,
        );
        let (address, state, nonce) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();
        let challenge = Challenge {
            state: state.into_secret(),
            nonce: nonce.secret().clone(),
            verifier: verifier.into_secret(),
        };
        Ok((challenge, address.into()))
    }

    pub async fn exchange(&self, code: String, challenge: Challenge) -> Result<Issued> {
        let client = self.client(self.metadata().await?)?;
        let request = client.exchange_code(AuthorizationCode::new(code)).cannot("ask for a token")?;
        let answer = request
            .set_pkce_verifier(PkceCodeVerifier::new(challenge.verifier))
            .request_async(&self.http())
            .await;
        issued(&client, answer.map_err(refused)?, &Nonce::new(challenge.nonce))
    }

    pub async fn refresh(&self, token: &RefreshToken) -> Result<Issued> {
        let client = self.client(self.metadata().await?)?;
        let answer =
            client.exchange_refresh_token(token).cannot("ask for a token")?.request_async(&self.http()).await;
        // The nonce is of the sign-in, and need not be in a later token.
        issued(&client, answer.map_err(refused)?, |_: Option<&Nonce>| Ok(()))
    }
}

fn refused(
    cause: RequestTokenError<
        Error,
        openidconnect::StandardErrorResponse<openidconnect::core::CoreErrorResponseType>,
    >,
) -> Error {
    match cause {
        RequestTokenError::ServerResponse(answer) => {
            unauthorized(&format!("the identity provider answered {}", answer.error()))
        }
        // It would be quoted, tokens and all.
        RequestTokenError::Parse(..) => {
            Error::new(Class::Busy, "the identity provider's answer cannot be read")
        }
        other => failure("reach the identity provider", &other),
    }
}

fn issued(client: &Client, answer: CoreTokenResponse, nonce: impl NonceVerifier) -> Result<Issued> {
    let claims = answer.id_token().map(|token| verified_claims(client, token, nonce)).transpose()?;
    let of_claims =
        claims.as_ref().and_then(|claims| Timestamp::from_second(claims["exp"].as_f64()? as i64).ok());
    let expires = of_claims.or_else(|| Timestamp::now().checked_add(answer.expires_in()?).ok());
    Ok(Issued {
        claims,
        expires: expires.unwrap_or_default(),
        refresh_token: answer.refresh_token().cloned(),
    })
}

/// As JSON, since the settings may name any claim.
fn verified_claims(client: &Client, token: &CoreIdToken, nonce: impl NonceVerifier) -> Result<Value> {
    // As the API server does, it takes a token that is for others too.
    let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
    token
        .claims(&verifier, nonce)
        .map_err(|cause| unauthorized(&format!("the ID token is not valid: {cause}")))?;
    let payload = BASE64_URL_SAFE_NO_PAD.decode(token.to_string().split('.').nth(1).unwrap_or_default());
    serde_json::from_slice(&payload.cannot("read the ID token")?).cannot("read the ID token")
}
