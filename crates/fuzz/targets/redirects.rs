//! An address that matches a registered one differs from it in nothing but a loopback port.
#![no_main]

#[expect(dead_code, reason = "the gateway uses the rest")]
#[path = "../../gateway/src/oauth/redirects.rs"]
mod redirects;

use url::Url;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(asked) = redirects::parse(text) else { return };
    assert!(!["javascript:", "data:", "file:"].iter().any(|scheme| asked.as_str().starts_with(scheme)));
    for registered in ["https://a.b/c", "http://127.0.0.1/c", "http://localhost:1/", "app://c"] {
        if redirects::matches(registered, text) {
            let registered = Url::parse(registered).unwrap();
            assert_eq!(
                (asked.scheme(), asked.host(), asked.path()),
                (registered.scheme(), registered.host(), registered.path())
            );
            assert!(
                asked.query().is_none() && (asked.port() == registered.port() || asked.scheme() == "http")
            );
        }
    }
});
