//! Token counts without the model's tokenizer, which no server lends out.

use crate::{Message, Prompt};

/// What a chat template puts around a message.
const PER_MESSAGE: u32 = 5;
const LIKELY_PER_IMAGE: u32 = 800;
const MOST_PER_IMAGE: u32 = 8192;
/// Some templates add a system prompt of their own.
const MOST_PER_TEMPLATE: u32 = 128;

/// Close to what common tokenizers make of `text`, and more often above than below.
pub fn likely(text: &str) -> u32 {
    let mut previous = '\n';
    let twelfths = text.chars().map(|character| {
        let before = std::mem::replace(&mut previous, character);
        match character {
            'a'..='z' if before.is_ascii_alphabetic() => 1,
            'A'..='Z' if before.is_ascii_uppercase() => 4,
            ' ' => u64::from(before == ' '),
            _ => [12, 6, 12, 24][character.len_utf8() - 1],
        }
    });
    u32::try_from(twelfths.sum::<u64>().div_ceil(12)).unwrap_or(u32::MAX)
}

impl Prompt<'_> {
    /// The messages that the server has not counted yet.
    pub(crate) fn fresh(&self) -> &[Message] {
        self.messages.get(self.counted.messages..).unwrap_or_default()
    }

    pub fn likely_tokens(&self) -> u32 {
        self.tokens(likely, LIKELY_PER_IMAGE)
    }

    /// No token is shorter than a byte.
    pub(crate) fn most_tokens(&self) -> u32 {
        let bytes = |text: &str| u32::try_from(text.len()).unwrap_or(u32::MAX);
        self.tokens(bytes, MOST_PER_IMAGE).saturating_add(MOST_PER_TEMPLATE)
    }

    /// A server that counts fewer than this has left something out.
    pub(crate) fn fewest_tokens(&self) -> u32 {
        self.tokens(|text| likely(text) / 4, 0).saturating_sub(self.counted.tokens / 5 + PER_MESSAGE * 2)
    }

    fn tokens(&self, of_text: impl Fn(&str) -> u32, per_image: u32) -> u32 {
        self.fresh()
            .iter()
            .flat_map(|message| {
                [PER_MESSAGE, of_text(&message.text), per_image * message.images.len() as u32]
            })
            .fold(self.counted.tokens, u32::saturating_add)
    }
}
