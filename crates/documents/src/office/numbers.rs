//! Numbers that the library would show otherwise than Excel does.

/// Shown in full, it has more digits than any format asks for.
const THIRD: f64 = 1.0 / 3.0;

#[derive(Clone, Copy)]
pub(super) enum Shown {
    /// A time of day or a duration, which the library takes for a date in 1900.
    AsTime,
    InFull,
    Rounded,
}

pub(super) enum Mended {
    Number(f64),
    Text(String),
}

impl Shown {
    /// For a format that is no time. `show` applies it.
    pub(super) fn by(show: impl Fn(f64) -> String) -> Self {
        if show(THIRD).contains("3333333333") { Self::InFull } else { Self::Rounded }
    }

    pub(super) fn mend(self, number: f64) -> Mended {
        match self {
            Self::AsTime => Mended::Text(time(number)),
            _ if number.fract() == 0.0 => Mended::Number(number),
            // Excel shows 15 digits, so that 0.1 + 0.2 is 0.3.
            Self::InFull => Mended::Number(format!("{number:.14e}").parse().unwrap_or(number)),
            // Excel rounds a half away from zero, also one that binary holds as slightly less, such as 2.05.
            Self::Rounded => Mended::Number(number * (1.0 + 2.0 * f64::EPSILON)),
        }
    }
}

/// Whether a date format has hours or seconds, and no day or year.
pub(super) fn is_time_only(format: &str) -> bool {
    let unquoted: String = format.to_ascii_lowercase().split('"').step_by(2).collect();
    // Brackets hold a colour or a locale, unless they mark elapsed time.
    let parts = unquoted.split(['[', ']']).enumerate();
    let codes: String = parts
        .filter(|(place, part)| place % 2 == 0 || part.chars().all(|code| "hms".contains(code)))
        .map(|(_, part)| part)
        .collect();
    (codes.contains(['h', 's']) || unquoted.contains("[m")) && !codes.contains(['d', 'y'])
}

fn time(days: f64) -> String {
    let sign = if days < 0.0 { "-" } else { "" };
    let milliseconds = (days.abs() * 86_400_000.0).round() as u64;
    let (seconds, rest) = (milliseconds / 1000, milliseconds % 1000);
    let fraction = if rest == 0 { String::new() } else { format!(".{rest:03}") };
    format!("{sign}{}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
