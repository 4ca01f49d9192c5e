//! Token counts without the model's tokenizer, which LM Studio and Ollama do not lend out.

use crate::{Message, Prompt};

/// What a chat template puts around a message.
const PER_MESSAGE: u32 = 5;
const LIKELY_PER_IMAGE: u32 = 800;
const MOST_PER_IMAGE: u32 = 8192;
/// Some templates add a system prompt of their own.
const MOST_PER_TEMPLATE: u32 = 128;

/// Close to what common tokenizers make of `text`, and more often above than below.
pub fn likely(text: &str) -> u32 {
    let (mut previous, mut letters) = ('\n', 0);
    let twelfths = text.chars().map(|character| {
        let before = std::mem::replace(&mut previous, character);
        letters = if character.is_ascii_alphabetic() { letters + 1 } else { 0 };
        match character {
            // Past the length of a word, it is more likely a hash or a sequence.
            'a'..='z' if letters > 10 => 5,
            'a'..='z' if letters > 1 => 1,
            'A'..='Z' if before.is_ascii_uppercase() => 5,
            ' ' => u64::from(before == ' '),
            // Rules and blank lines.
            '-' | '=' | '_' | '*' | '#' | '.' | '\n' | '\t' if before == character => 1,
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

    /// For the least thrifty tokenizer: twice the estimate, and a token for each byte of a script that it lacks.
    pub(crate) fn most_tokens(&self) -> u32 {
        let most = |text: &str| {
            let foreign = text.bytes().filter(|byte| !byte.is_ascii()).count();
            u32::try_from(text.len().min(2 * likely(text) as usize + foreign)).unwrap_or(u32::MAX)
        };
        self.tokens(most, MOST_PER_IMAGE).saturating_add(MOST_PER_TEMPLATE)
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
