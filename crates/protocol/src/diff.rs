//! A unified diff, as files and numbered lines.

use std::borrow::Cow;

#[derive(Default)]
pub struct File<'a> {
    pub name: Cow<'a, str>,
    /// Such as "new".
    pub fate: Option<&'static str>,
    pub lines: Vec<Line<'a>>,
}

pub struct Line<'a> {
    pub class: &'static str,
    pub text: &'a str,
    /// In the new file, or in the old for a line that was removed.
    pub number: Option<u64>,
}

impl File<'_> {
    pub fn count(&self, class: &str) -> usize {
        self.lines.iter().filter(|line| line.class == class).count()
    }

    /// Whether it has few enough lines to be shown unasked, and none is very long.
    pub fn is_within(&self, lines: usize) -> bool {
        self.lines.len() <= lines && self.lines.iter().all(|line| line.text.len() < 1_000)
    }
}

/// Takes git's form or the plain one, and a diff that is cut off at either end.
pub fn parse(unified: &str) -> Vec<File<'_>> {
    let (mut files, mut rest) = (vec![File::default()], unified.lines().peekable());
    let (mut is_gits, mut in_header, mut next) = (false, false, None::<[u64; 2]>);
    while let Some(text) = rest.next() {
        if let Some(names) = text.strip_prefix("diff --git ") {
            // The two names are the same, but for a rename, which a later line tells.
            let second = names.get(names.len() / 2 + 1..).unwrap_or(names);
            files.push(File { name: bare(second), ..File::default() });
            (is_gits, in_header, next) = (true, true, None);
            continue;
        }
        // A removed line may start with dashes too, but no added one with pluses then follows.
        let may_name = (in_header || !is_gits) && text.starts_with("--- ");
        if let Some(new) = may_name.then(|| rest.next_if(|next| next.starts_with("+++ "))).flatten() {
            if !in_header {
                files.push(File {
                    name: (if new == "+++ /dev/null" { text } else { new })[4..].into(),
                    ..File::default()
                });
            }
            continue;
        }
        let file = files.last_mut().expect("there is a first");
        in_header &= !text.starts_with("@@");
        let (class, sides) = match text.as_bytes().first() {
            _ if in_header && read_header(file, text) => continue,
            Some(b'+') if !in_header => ("added", [0, 1]),
            Some(b'-') if !in_header => ("removed", [1, 0]),
            Some(b' ') | None if !in_header => ("kept", [1, 1]),
            _ => {
                next = starts_of(text).or(next);
                ("place", [0, 0])
            }
        };
        let number = next.filter(|_| sides != [0, 0]).map(|[old, new]| if sides[1] == 1 { new } else { old });
        next = next.map(|[old, new]| [old.saturating_add(sides[0]), new.saturating_add(sides[1])]);
        file.lines.push(Line { class, text, number });
    }
    files.retain(|file| !file.name.is_empty() || !file.lines.is_empty());
    files
}

/// False for a line that is worth showing.
fn read_header<'a>(file: &mut File<'a>, text: &'a str) -> bool {
    match text.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["new", "file", _] => file.fate = Some("new"),
        ["deleted", "file", _] => file.fate = Some("deleted"),
        ["rename" | "copy", "to", name] => file.name = unquoted(name),
        ["new", "mode", mode] => {
            file.fate = Some(if mode.ends_with("755") { "made executable" } else { "mode changed" })
        }
        ["Binary", "files", _] => {
            file.lines.push(Line { class: "place", text: "A binary file", number: None })
        }
        ["index" | "similarity", ..] | ["old", "mode", _] => {}
        _ => return false,
    }
    true
}

fn bare(name: &str) -> Cow<'_, str> {
    let name = unquoted(name);
    name.strip_prefix("b/").map(|bare| bare.to_owned().into()).unwrap_or(name)
}

/// Git quotes a name as JSON does, but for the rarest characters.
fn unquoted(name: &str) -> Cow<'_, str> {
    serde_json::from_str::<String>(name)
        .ok()
        .filter(|_| name.starts_with('"'))
        .map_or(name.trim_matches('"').into(), Into::into)
}

/// Those of `@@ -OLD,n +NEW,n @@`.
fn starts_of(hunk: &str) -> Option<[u64; 2]> {
    let mut sides =
        hunk.strip_prefix("@@ ")?.split(' ').map(|side| side.get(1..)?.split(',').next()?.parse().ok());
    Some([sides.next()??, sides.next()??])
}
