//! Every page of the console needs a signed-in person.

use longarm_testkit::harness::{Browser, Gateway};
use regex::Regex;

#[tokio::test]
async fn a_stranger_is_sent_to_sign_in_from_every_address_of_the_console() {
    let gateway = Gateway::start(&[]).await;
    let stranger = Browser::new(&gateway.url);
    let (route, id) = (Regex::new(r#"\.route\(\s*"([^"]+)""#).unwrap(), Regex::new(r"\{\w+\}").unwrap());
    let routes: Vec<_> = route.captures_iter(include_str!("../../../gateway/src/console/mod.rs")).collect();
    assert!(routes.len() > 20);
    for route in routes {
        let path = id.replace_all(&route[1], "00000000-0000-0000-0000-000000000000");
        for page in [stranger.get(&path).await, stranger.post(&path, &[]).await] {
            assert_eq!(page.url.path(), "/sign-in", "{path}");
        }
    }
}
