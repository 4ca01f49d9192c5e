//! An app that signs in by OAuth.

use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};

use super::{Browser, Client, Page, text, with};

/// The example of RFC 7636, appendix B.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

/// Where methods take `changes`, those replace the usual parameters, and an empty one counts as absent.
pub struct App {
    pub gateway_url: String,
    pub client_id: String,
    /// Nothing connects to it.
    pub redirect_uri: String,
}

/// The status of an answer, and its body if that is JSON.
pub async fn json_answer(request: RequestBuilder) -> (u16, Value) {
    let page = Page::of(request).await;
    (page.status.as_u16(), serde_json::from_str(&page.html).unwrap_or_default())
}

/// A URL's query as an object.
pub fn query_of(url: &Url) -> Value {
    url.query_pairs().collect()
}

impl App {
    pub const REDIRECT_URI: &str = "https://app.example/callback";

    pub fn new(gateway_url: &str, client_id: &str) -> Self {
        Self {
            gateway_url: gateway_url.into(),
            client_id: client_id.into(),
            redirect_uri: Self::REDIRECT_URI.into(),
        }
    }

    pub fn registration(gateway_url: &str, changes: Value) -> RequestBuilder {
        let usual = json!({
            "client_name": "Test app", "redirect_uris": [Self::REDIRECT_URI], "token_endpoint_auth_method": "none",
        });
        Browser::new(gateway_url).request("POST", "/oauth/register").json(&with(&usual, changes))
    }

    pub async fn register(gateway_url: &str, changes: Value) -> Self {
        let (status, registered) = json_answer(Self::registration(gateway_url, changes)).await;
        assert_eq!(status, 201, "{registered}");
        Self {
            redirect_uri: text(&registered["redirect_uris"][0]),
            ..Self::new(gateway_url, &text(&registered["client_id"]))
        }
    }

    pub fn authorization_url(&self, changes: Value) -> String {
        let usual = json!({
            "response_type": "code", "client_id": self.client_id, "redirect_uri": self.redirect_uri, "state": "a&b c",
            "code_challenge": CHALLENGE, "code_challenge_method": "S256", "resource": format!("{}/mcp", self.gateway_url),
        });
        let request =
            Browser::new(&self.gateway_url).request("GET", "/oauth/authorize").query(&with(&usual, changes));
        request.build().unwrap().url().to_string()
    }

    /// The code that the person's consent gives.
    pub async fn code(&self, person: &Browser, changes: Value) -> String {
        let consent = person.get(&self.authorization_url(changes)).await;
        text(&query_of(&person.submit(&consent, &[("decision", "allow")]).await.location())["code"])
    }

    /// A form with the app's id in it.
    pub fn form(&self, path: &str, fields: Value) -> RequestBuilder {
        Browser::new(&self.gateway_url)
            .request("POST", path)
            .form(&with(&json!({ "client_id": self.client_id }), fields))
    }

    pub fn exchange(&self, code: &str, changes: Value) -> RequestBuilder {
        let usual = json!({
            "grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER, "redirect_uri": self.redirect_uri,
            "resource": format!("{}/mcp", self.gateway_url),
        });
        self.form("/oauth/token", with(&usual, changes))
    }

    pub async fn refresh(&self, token: &Value) -> (u16, Value) {
        json_answer(
            self.form("/oauth/token", json!({ "grant_type": "refresh_token", "refresh_token": token })),
        )
        .await
    }

    /// The token endpoint's answer after the person has allowed the default scopes.
    pub async fn connect(&self, person: &Browser) -> Value {
        let (status, tokens) =
            json_answer(self.exchange(&self.code(person, json!({})).await, json!({}))).await;
        assert_eq!(status, 200, "{tokens}");
        tokens
    }

    pub fn client(&self, tokens: &Value) -> Client {
        Client::new(&self.gateway_url, &text(&tokens["access_token"]))
    }
}
