//! The names that people give accounts, devices and tokens.

use longarm_protocol::{Result, refuse};
use unicode_normalization::UnicodeNormalization;

const MAX_CHARACTERS: usize = 80;

/// The name without surrounding space, if it is fit to show.
pub fn checked<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    let name = name.trim();
    if name.is_empty() || name.chars().count() > MAX_CHARACTERS || name.contains(char::is_control) {
        refuse!(InvalidArgument, "Give the {what} as one line of 1 to {MAX_CHARACTERS} characters.");
    }
    Ok(name)
}

/// Equal for names that differ only in case, spacing or Unicode form.
pub fn key(name: &str) -> String {
    let folded = caseless::default_case_fold_str(&name.nfkd().collect::<String>());
    folded.nfkc().filter(|character| !character.is_whitespace()).collect()
}
