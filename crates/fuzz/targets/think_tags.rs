//! A model's stream gives the same reasoning and answer wherever it is cut.
#![no_main]
#![expect(dead_code, reason = "the daemon uses the rest")]

#[path = "../../models/src/think_tags.rs"]
mod think_tags;

/// The part of the models' own type that the parser uses.
enum Event<'a> {
    Reasoning(&'a str),
    Answer(&'a str),
}

fn hear<'a>(pieces: impl IntoIterator<Item = &'a str>) -> (String, String) {
    let (mut tags, mut reasoning, mut answer) =
        (think_tags::ThinkTags::default(), String::new(), String::new());
    let mut emit = |event: Event<'_>| match event {
        Event::Reasoning(text) => reasoning += text,
        Event::Answer(text) => answer += text,
    };
    pieces.into_iter().for_each(|piece| tags.push(piece, &mut emit));
    tags.finish(false, &mut emit);
    (reasoning, answer)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let whole = text.replace('|', "");
    let heard = hear([whole.as_str()]);
    assert_eq!(hear(text.split('|')), heard);
    assert!(whole.trim_start().starts_with("<think>") || whole.contains("</think>") || heard.1 == whole);
});
