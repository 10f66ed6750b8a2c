//! Sign-in through an OpenID Connect provider, by the authorization code flow with PKCE.

use std::error::Error;
use std::pin::Pin;
use std::time::Duration;

use axum::http::StatusCode;
use isacov_core::model::Person;
use itertools::Itertools;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AsyncHttpClient, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl,
    Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
    TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Problem, Result};

pub struct OidcOptions {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub groups_claim: String,
}

pub struct Provider {
    options: OidcOptions,
    http: Http,
}

/// The state of a sign-in in progress. The browser keeps it, so that any replica can finish.
#[derive(Serialize, Deserialize)]
pub struct Handshake {
    pub state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// The non-standard claims, which include the groups.
#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims(Map<String, Value>);

impl AdditionalClaims for OtherClaims {}

impl Provider {
    pub fn new(options: OidcOptions) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(Duration::from_secs(15));
        Ok(Self { options, http: Http(http.build()?) })
    }

    /// Returns the URL to send the browser to. The provider sends it back to `callback`.
    pub async fn begin(&self, callback: String) -> Result<(String, Handshake)> {
        let client = self.client(callback).await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(self.options.scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        Ok((url.into(), Handshake { state, nonce, verifier }))
    }

    pub async fn finish(
        &self,
        callback: String,
        handshake: Handshake,
        code: &str,
    ) -> Result<Person> {
        let client = self.client(callback).await?;
        let exchange = client
            .exchange_code(AuthorizationCode::new(code.to_owned()))
            .map_err(provider_failed)?;
        let tokens = exchange
            .set_pkce_verifier(handshake.verifier)
            .request_async(&self.http)
            .await
            .map_err(provider_failed)?;
        let token: IdToken<
            OtherClaims,
            CoreGenderClaim,
            CoreJweContentEncryptionAlgorithm,
            CoreJwsSigningAlgorithm,
        > = tokens
            .id_token()
            .map(ToString::to_string)
            .unwrap_or_default()
            .parse()
            .map_err(provider_failed)?;
        let claims = token
            .into_claims(&client.id_token_verifier(), &handshake.nonce)
            .map_err(provider_failed)?;

        // Providers differ in whether they put a claim in the ID token or in the user info.
        let mut sources = vec![serde_json::to_value(&claims).map_err(provider_failed)?];
        if let Ok(request) =
            client.user_info(tokens.access_token().clone(), Some(claims.subject().clone()))
        {
            let info: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request_async(&self.http).await.map_err(provider_failed)?;
            sources.push(serde_json::to_value(info).map_err(provider_failed)?);
        }
        Ok(person(&sources, &self.options.groups_claim))
    }

    /// Builds a client. Each sign-in gets a new one, so that a provider that was down or has new
    /// keys needs no restart.
    async fn client(&self, callback: String) -> Result<Client> {
        let OidcOptions { issuer, client_id, client_secret, .. } = &self.options;
        let issuer = IssuerUrl::new(issuer.clone()).map_err(provider_failed)?;
        let metadata = CoreProviderMetadata::discover_async(issuer, &self.http)
            .await
            .map_err(provider_failed)?;
        let secret = client_secret.clone().map(ClientSecret::new);
        let client =
            CoreClient::from_provider_metadata(metadata, ClientId::new(client_id.clone()), secret);
        Ok(client.set_redirect_uri(RedirectUrl::new(callback).map_err(provider_failed)?))
    }
}

fn person(sources: &[Value], groups_claim: &str) -> Person {
    // Entra has no `email_verified`. Its optional `xms_edov` says that the domain's owner is verified.
    let has_standard_claim = sources.iter().any(|claims| !claims["email_verified"].is_null());
    let proof = if has_standard_claim { "email_verified" } else { "xms_edov" };
    let is_true = |claim: &Value| claim == true || claim == "true" || claim == "1";
    let verified = sources.iter().filter(|claims| is_true(&claims[proof]));
    let email = verified.filter_map(|claims| claims["email"].as_str()).next();
    let claim = |name| sources.iter().find_map(|claims| claims[name].as_str());
    let name = email.or_else(|| claim("preferred_username")).or_else(|| claim("sub"));
    let groups = sources.iter().flat_map(|claims| match &claims[groups_claim] {
        Value::Array(groups) => &groups[..],
        single => std::slice::from_ref(single),
    });
    Person {
        name: name.unwrap_or_default().replace(char::is_control, " "),
        email: email.map(str::to_owned),
        groups: groups.filter_map(Value::as_str).unique().map(str::to_owned).collect(),
    }
}

fn provider_failed(error: impl Error) -> Problem {
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    tracing::warn!("the sign-in provider failed: {}", causes.format(": "));
    Problem::new(
        StatusCode::BAD_GATEWAY,
        "the sign-in provider did not confirm who you are; the server's log has the cause",
    )
}

/// An HTTP client for `openidconnect`, whose own is for an older reqwest.
struct Http(reqwest::Client);

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = reqwest::Error;
    type Future = Pin<Box<dyn Future<Output = reqwest::Result<HttpResponse>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let answer = self.0.execute(request.try_into()?).await?;
            let mut response = HttpResponse::default();
            (*response.status_mut(), *response.headers_mut()) =
                (answer.status(), answer.headers().clone());
            *response.body_mut() = answer.bytes().await?.into();
            Ok(response)
        })
    }
}
