//! Signing in through an OpenID Connect provider, played by a double.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::{
    Form, Json, Router,
    http::HeaderMap,
    routing::{get, post},
};
use jsonwebtoken::{Algorithm::ES256, EncodingKey, Header, get_current_timestamp, jwk::Jwk};
use longarm_testkit::harness::{ACCOUNT, Browser, Gateway, Page, query_of, text, with};
use serde_json::{Value, json};

struct Double {
    issuer: String,
    key: EncodingKey,
}

fn new_key() -> EncodingKey {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref())
}

impl Double {
    /// Its codes are the ID tokens that they stand for, so it needs no state.
    async fn start() -> (Self, Gateway) {
        let key = new_key();
        let keys = json!({ "keys": [Jwk::from_encoding_key(&key, ES256).unwrap()] });
        let token = async |headers: HeaderMap, Form(form): Form<Value>| {
            assert_eq!(headers["authorization"], "Basic bG9uZ2FybTpzZWNyZXQ=");
            assert!(text(&form["code_verifier"]).len() >= 43);
            Json(json!({ "id_token": form["code"] }))
        };
        let issuer = super::serve(|url| {
            let configuration = json!({
                "issuer": url, "authorization_endpoint": format!("{url}/authorize"),
                "token_endpoint": format!("{url}/token"), "jwks_uri": format!("{url}/keys"),
            });
            Router::new()
                .route("/.well-known/openid-configuration", get(Json(configuration)))
                .route("/keys", get(Json(keys)))
                .route("/token", post(token))
        })
        .await;
        let flags =
            ["--oidc-issuer", &issuer, "--oidc-client-id", "longarm", "--oidc-client-secret", "secret"];
        let gateway = Gateway::start(&[&flags[..], &super::ALLOW_LOOPBACK].concat()).await;
        (Self { issuer, key }, gateway)
    }

    /// Where it would send the browser that `departure` sent to it.
    fn callback(&self, departure: &Page, changes: Value) -> String {
        let asked = query_of(&departure.location());
        let claims = json!({
            "iss": self.issuer, "aud": asked["client_id"], "sub": "1", "nonce": asked["nonce"], "exp": get_current_timestamp() + 300,
        });
        let code = jsonwebtoken::encode(&Header::new(ES256), &with(&claims, changes), &self.key).unwrap();
        format!("{}?code={code}&state={}", text(&asked["redirect_uri"]), text(&asked["state"]))
    }

    async fn sign_in(&self, gateway: &Gateway, claims: Value) -> Page {
        let browser = Browser::new(&gateway.url);
        browser.get(&self.callback(&browser.get("/sign-in/oidc?next=/pair").await, claims)).await
    }
}

#[tokio::test]
async fn a_linked_account_signs_in_with_a_valid_id_token_only() {
    let (double, gateway) = Double::start().await;
    Browser::new(&gateway.url).get("/sign-in").await.assert_shows(200, "Sign in with 127.0.0.1");
    double.sign_in(&gateway, json!({})).await.assert_shows(403, "No account here is linked");
    let owner = Browser::signed_in(&gateway.url, ACCOUNT).await;
    let callback =
        double.callback(&owner.post("/sign-in/oidc/link", &[("decision", "link")]).await, json!({}));
    Browser::new(&gateway.url).get(&callback).await.assert_shows(403, "did not start in this browser");
    owner.get(&callback).await.assert_shows(200, "is linked");
    double.sign_in(&gateway, json!({})).await.assert_shows(200, "Pair a computer");
    for right in [json!({ "aud": ["longarm"] }), json!({ "aud": ["longarm", "project"], "azp": "longarm" })] {
        double.sign_in(&gateway, right).await.assert_shows(200, "Pair a computer");
    }

    for wrong in [
        json!({ "aud": ["longarm", "other"] }),
        json!({ "nbf": get_current_timestamp() + 200 }),
        json!({ "aud": "other" }),
        json!({ "azp": "other" }),
        json!({ "iss": "other" }),
        json!({ "nonce": "old" }),
        json!({ "exp": 1 }),
    ] {
        double.sign_in(&gateway, wrong).await.assert_shows(403, "not valid");
    }
    let impostor = Double { issuer: double.issuer.clone(), key: new_key() };
    impostor.sign_in(&gateway, json!({})).await.assert_shows(403, "not valid");
    gateway.home.run(&["account", "reset", ACCOUNT]).await;
    double.sign_in(&gateway, json!({})).await.assert_shows(403, "No account here is linked");
}

#[tokio::test]
async fn a_verified_address_links_the_account_of_that_name_once() {
    let (double, gateway) = Double::start().await;
    gateway.add_account("user@example.com").await;
    let person = |sub, email, verified| json!({ "sub": sub, "email": email, "email_verified": verified });
    for (claims, status, shown) in [
        (person("1", "user@example.com", false), 403, "No account"),
        (person("1", "ｕser@example.com", true), 403, "No account"),
        (person("1", ACCOUNT, true), 403, "No account"),
        (person("1", "User@example.com", true), 200, "Pair a computer"),
        (person("2", "user@example.com", true), 409, "linked already"),
    ] {
        double.sign_in(&gateway, claims).await.assert_shows(status, shown);
    }
}
