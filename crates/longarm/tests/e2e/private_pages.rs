//! Every page of the console needs a signed-in person.

use longarm_testkit::harness::{Browser, Gateway, Page};
use regex::Regex;

#[tokio::test]
async fn a_stranger_is_sent_to_sign_in_from_every_address_of_the_console() {
    let gateway = Gateway::start(&[]).await;
    let stranger = Browser::new(&gateway.url);
    let [route, method, id] = [r#"\.route\("([^"]+)",(.*)"#, r"\b(get|post)\(", r"\{\w+\}"]
        .map(|pattern| Regex::new(pattern).unwrap());
    let source = include_str!("../../../gateway/src/console/mod.rs");
    let routes: Vec<_> = route.captures_iter(source).collect();
    assert!(routes.len() > 20 && routes.len() == source.matches(".route(").count());
    for route in routes {
        let path = id.replace_all(&route[1], "00000000-0000-0000-0000-000000000000");
        for method in method.captures_iter(&route[2]) {
            let page = Page::of(stranger.request(&method[1].to_uppercase(), &path)).await;
            assert_eq!(page.url.path(), "/sign-in", "{path}");
        }
    }
}
