//! What an agent wrote becomes only plain tags, and links to the web.
#![no_main]

#[allow(dead_code)]
#[path = "../../gateway/src/console/markdown.rs"]
mod markdown;

const PLAIN: &str = "a blockquote br code del div em h3 hr li ol p pre strong table tbody td th thead tr ul";

fn is_harmless(tag: &str) -> bool {
    let words: Vec<_> = tag.split('"').collect();
    match words[..] {
        [name] => PLAIN.split(' ').any(|plain| plain == name.trim_matches([' ', '/'])),
        ["div class=", "wide", " tabindex=", "0", " role=", "group", " aria-label=", "Table", ""] => true,
        ["ol start=", number, ""] => number.parse::<u64>().is_ok(),
        ["a href=", url, " rel=", _, " target=", "_blank", ""] => {
            url.starts_with("http://") || url.starts_with("https://")
        }
        _ => false,
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let html = markdown::render(text);
    for rest in html.split('<').skip(1) {
        assert!(rest.split_once('>').is_some_and(|(tag, _)| is_harmless(tag)), "{html}");
    }
    assert_eq!(html.matches("<a ").count(), html.matches("</a>").count(), "{html}");
});
