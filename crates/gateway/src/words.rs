//! Values as a person reads them.

use chrono::{DateTime, TimeDelta, Utc};
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

pub fn ago(time: &DateTime<Utc>) -> String {
    match Utc::now() - *time {
        passed if passed.num_minutes() < 1 => "just now".into(),
        passed if passed.num_hours() < 1 => format!("{} min ago", passed.num_minutes()),
        passed if passed.num_days() < 2 => format!("{} h ago", passed.num_hours()),
        passed => format!("{} days ago", passed.num_days()),
    }
}

pub fn duration(time: TimeDelta) -> String {
    match time.num_seconds() {
        ..1 => format!("{} ms", time.num_milliseconds().max(1)),
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", seconds / 60),
    }
}

/// With commas between the thousands.
pub fn number(number: &i64) -> String {
    match *number {
        ..1000 => number.to_string(),
        number => format!("{},{:03}", self::number(&(number / 1000)), number % 1000),
    }
}

/// The text with each invisible or reordering character spelled out, so that what is read is what will run.
pub fn exact(text: &str) -> String {
    use GeneralCategoryGroup::{Other, Separator};
    let is_hidden = |character: char| {
        !matches!(character, '\n' | '\t' | ' ')
            && matches!(character.general_category_group(), Other | Separator)
    };
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match is_hidden(character) {
            true => shown += &format!("⟨U+{:04X}⟩", u32::from(character)),
            false => shown.push(character),
        }
    }
    shown
}

/// A browser and its system, from a `User-Agent`. Each names those that it descends from, so the order matters.
pub fn browser(user_agent: &str) -> String {
    let first =
        |names: &[(&str, &'static str)]| Some(names.iter().find(|(mark, _)| user_agent.contains(mark))?.1);
    let browser = first(&[
        ("Edg", "Edge"),
        ("Firefox", "Firefox"),
        ("FxiOS", "Firefox"),
        ("Chrom", "Chrome"),
        ("CriOS", "Chrome"),
        ("Safari", "Safari"),
    ]);
    let system = first(&[
        ("iPhone", "iPhone"),
        ("iPad", "iPad"),
        ("Android", "Android"),
        ("Windows", "Windows"),
        ("Mac", "macOS"),
        ("Linux", "Linux"),
    ]);
    match (browser, system) {
        (Some(browser), Some(system)) => format!("{browser} on {system}"),
        _ if user_agent.is_empty() => "An unnamed browser".into(),
        _ => user_agent.into(),
    }
}

/// The last name in a path of any system.
pub fn folder_name(path: &str) -> &str {
    let mut names = path.rsplit(['/', '\\']).filter(|name| !name.is_empty());
    let name = names.next().unwrap_or(path);
    // The name of a worktree of ours ends in eight digits that only keep it apart.
    let short = name.rsplit_once('-').filter(|(_, end)| end.len() == 8 && names.next() == Some("worktrees"));
    short.map_or(name, |(short, _)| short)
}

/// Such as "1 file" and "2 files".
pub fn count(number: impl ToString, thing: &str) -> String {
    let number = number.to_string();
    format!("{number} {thing}{}", if number == "1" { "" } else { "s" })
}
