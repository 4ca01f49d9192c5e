//! Numbers as Excel shows them. The library knows too few formats, so it is left only dates and plain numbers.

mod code;
mod decimal;
mod digits;

use office_oxide::xlsx::{date, numfmt};

use self::{code::Section, decimal::Decimal};

/// In days. A larger number in a time format is a date too, and keeps it.
const LONGEST_DURATION: f64 = 10_000.0;

/// With no sections, it is General.
#[derive(Default)]
pub(super) struct Format(Vec<Section>);

pub(super) enum Shown {
    /// For the library to write.
    Number(f64),
    Text(String),
}

impl Format {
    /// A workbook's own code for an id comes before the built-in one.
    pub(super) fn new(id: u32, custom: Option<&str>) -> Self {
        let built_in = match id {
            41 => Some("#,##0;(#,##0);-"),
            42 => Some("$#,##0;$(#,##0);$-"),
            43 => Some("#,##0.00;(#,##0.00);-"),
            44 => Some("$#,##0.00;$(#,##0.00);$-"),
            _ => numfmt::builtin_format_code(id).or(date::is_date_format_id(id).then_some("yyyy")),
        };
        let code = custom.or(built_in).filter(|code| !code.eq_ignore_ascii_case("General"));
        Self(code.map(code::parse).unwrap_or_default())
    }

    pub(super) fn show(&self, number: f64) -> Shown {
        // Most cells of a large workbook take this way.
        if self.0.is_empty() && number.fract() == 0.0 {
            return Shown::Number(number);
        }
        let Some(decimal) = Decimal::of(number) else { return Shown::Number(number) };
        let kept = || decimal.value().copysign(number);
        if self.0.is_empty() {
            return Shown::Number(kept());
        }
        let in_full = || Shown::Text(kept().to_string());
        let Some(section) = self.0.iter().find(|section| section.takes(number)) else { return in_full() };
        if section.is_time() && number <= LONGEST_DURATION {
            return Shown::Text(time(number));
        } else if section.is_date() {
            return Shown::Number(number);
        }
        let text = digits::write(&section.tokens, decimal);
        // Padding only lines up a column.
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if text.is_empty() && number != 0.0 {
            // Like hidden rows, numbers that their format hides are included.
            in_full()
        } else if number < 0.0 && !section.marks_sign && text.contains(|digit| matches!(digit, '1'..='9')) {
            Shown::Text(format!("-{text}"))
        } else {
            Shown::Text(text)
        }
    }
}

/// The library takes a time of day or a duration for a date in 1900.
fn time(days: f64) -> String {
    let sign = if days < 0.0 { "-" } else { "" };
    let milliseconds = (days.abs() * 86_400_000.0).round() as u64;
    let (seconds, rest) = (milliseconds / 1000, milliseconds % 1000);
    let fraction = if rest == 0 { String::new() } else { format!(".{rest:03}") };
    format!("{sign}{}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
