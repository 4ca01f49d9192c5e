//! Takes colour codes out of a stream of text. Telling programs to write none would change what their tests find.

use std::sync::LazyLock;

use regex::Regex;

static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;:]{0,64}m"));
static UNFINISHED_CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b(\[[0-9;:]{0,64})?$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

#[derive(Default)]
pub(super) struct Colours {
    held_back: String,
}

impl Colours {
    pub fn strip(&mut self, piece: String, is_last: bool) -> String {
        if self.held_back.is_empty() && !piece.contains('\x1b') {
            return piece;
        }
        let mut text = std::mem::take(&mut self.held_back) + &piece;
        if let Some(unfinished) = UNFINISHED_CODE.find(&text).filter(|_| !is_last) {
            self.held_back = text.split_off(unfinished.start());
        }
        CODE.replace_all(&text, "").into_owned()
    }
}
