//! Talking to the OpenID Connect provider.

use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, jwk::JwkSet};
use longarm_identity::{oauth::authorization_codes::code_challenge, provider_links::Person};
use longarm_protocol::{Code, Error, Result, refuse};
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use super::{CALLBACK_PATH, Trip};
use crate::{outbound, state::Gateway};

const MAX_ANSWER_BYTES: usize = 256 << 10;

pub fn none() -> Error {
    Code::NotFound
        .because("This gateway has no sign-in provider. Its operator can set one with --oidc-issuer.")
}

pub struct Provider<'a> {
    gateway: &'a Gateway,
    client_id: &'a str,
    configuration: Configuration,
}

#[derive(Deserialize)]
struct Configuration {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
}

/// The claims of a verified ID token.
#[derive(Deserialize)]
struct Identity {
    iss: String,
    sub: String,
    nonce: String,
    aud: serde_json::Value,
    azp: Option<String>,
    email: Option<String>,
    #[serde(default)]
    email_verified: serde_json::Value,
}

impl Identity {
    fn person(self) -> Person {
        Person {
            issuer: self.iss,
            subject: self.sub,
            verified_email: self.email.filter(|_| self.email_verified == true),
        }
    }

    /// Other audiences are trusted only where the provider says that it issued the token to us.
    fn was_issued_to(&self, client_id: &str) -> bool {
        match &self.azp {
            Some(party) => party == client_id,
            None => self.aud == client_id || self.aud == serde_json::json!([client_id]),
        }
    }
}

impl<'a> Provider<'a> {
    /// Sign-ins are rare, so nothing of the provider's is cached and its key changes need no handling.
    pub async fn discover(gateway: &'a Gateway) -> Result<Self> {
        let settings = &gateway.settings.oidc;
        let (issuer, client_id) =
            settings.oidc_issuer.as_ref().zip(settings.oidc_client_id.as_deref()).ok_or_else(none)?;
        let issuer = issuer.as_str().trim_end_matches('/');
        let address =
            Url::parse(&format!("{issuer}/.well-known/openid-configuration")).map_err(|_| none())?;
        let configuration: Configuration = answer(gateway.outbound.request(Method::GET, &address)?).await?;
        if configuration.issuer.trim_end_matches('/') != issuer {
            refuse!(
                Unavailable,
                "The provider calls itself {:?}. The operator must set --oidc-issuer to that.",
                configuration.issuer
            );
        }
        Ok(Self { gateway, client_id, configuration })
    }

    pub(super) fn authorization_url(&self, trip: &Trip) -> Url {
        let mut url = self.configuration.authorization_endpoint.clone();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("scope", "openid email"),
            ("client_id", self.client_id),
            ("redirect_uri", &self.redirect_uri()),
            ("state", &trip.state),
            ("nonce", &trip.nonce),
            ("code_challenge", &code_challenge(&trip.verifier)),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    pub(super) async fn identify(&self, code: &str, trip: &Trip) -> Result<Person> {
        let Tokens { id_token } = answer(self.token_request(code, trip)?).await?;
        let keys = answer(self.gateway.outbound.request(Method::GET, &self.configuration.jwks_uri)?).await?;
        self.verify(&id_token, &keys)
            .filter(|identity| identity.nonce == trip.nonce)
            .map(Identity::person)
            .ok_or_else(|| {
                Code::NotAllowed
                    .because("The provider's ID token is not valid for this sign-in. Start again.")
            })
    }

    fn token_request(&self, code: &str, trip: &Trip) -> Result<RequestBuilder> {
        let mut request = self.gateway.outbound.request(Method::POST, &self.configuration.token_endpoint)?;
        let redirect_uri = self.redirect_uri();
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", &trip.verifier),
            ("redirect_uri", &redirect_uri),
        ];
        let methods = self.configuration.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic =
            methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic"));
        match self.gateway.settings.oidc.oidc_client_secret.as_deref() {
            Some(secret) if takes_basic => {
                let encoded =
                    |text: &str| String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()));
                request = request.basic_auth(encoded(self.client_id), Some(encoded(secret)));
            }
            Some(secret) => form.extend([("client_id", self.client_id), ("client_secret", secret)]),
            None => form.push(("client_id", self.client_id)),
        }
        Ok(request.form(&form))
    }

    fn verify(&self, id_token: &str, keys: &JwkSet) -> Option<Identity> {
        let header = jsonwebtoken::decode_header(id_token).ok()?;
        let key = header.kid.as_ref().map_or(keys.keys.first(), |id| keys.find(id))?;
        // Anyone could sign with a published symmetric key.
        let key = DecodingKey::from_jwk(key).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        let mut validation = Validation::new_for_family(key.family());
        validation.validate_nbf = true;
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[&self.configuration.issuer]);
        validation.set_audience(&[self.client_id]);
        let identity: Identity = jsonwebtoken::decode(id_token, &key, &validation).ok()?.claims;
        identity.was_issued_to(self.client_id).then_some(identity)
    }

    fn redirect_uri(&self) -> String {
        format!("{}{CALLBACK_PATH}", self.gateway.public_url)
    }
}

async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let body = outbound::read(outbound::send(request).await?, MAX_ANSWER_BYTES).await?;
    serde_json::from_slice(&body).map_err(|_| {
        Code::Unavailable.because(
            "The provider did not answer as OpenID Connect says. The operator must check --oidc-issuer.",
        )
    })
}
