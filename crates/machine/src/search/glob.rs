//! Which files a search is narrowed to.

use std::{
    collections::BTreeSet,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use longarm_protocol::{Code, Error, Result, refuse};

use crate::{
    folder::{Folder, with_home},
    look_alike::appearance,
};

/// What may be part of a name, as in `app/[locale]` or `{{project}}`, rather than syntax.
const MAYBE_LITERAL: [&str; 3] = ["[]", "{}", "[]{}"];

pub(super) struct Glob {
    /// A file matches if it does so in any of the ways in which the glob can be read.
    readings: Gitignore,
    is_negated: bool,
    /// Why it is no glob as it stands.
    flaw: Option<String>,
    has_matched: AtomicBool,
}

impl Glob {
    pub fn parse(folder: &Folder, given: &str) -> Result<Self> {
        let (glob, is_negated) = given.strip_prefix('!').map_or((given, false), |glob| (glob, true));
        let is_in_home = Path::new(glob).starts_with("~");
        let expanded = with_home(glob.as_ref());
        let (expanded, top) = (expanded.to_string_lossy(), folder.path().to_string_lossy());
        let (glob, top) = (appearance(&expanded), appearance(&top));
        let rooted = glob.strip_prefix(&*top).or_else(|| glob.strip_prefix('.'));
        let rooted = rooted.filter(|rest| rest.starts_with('/') || rest.is_empty());
        if is_in_home && rooted.is_none() || glob.split('/').any(|name| name == "..") {
            refuse!(
                NotAllowed,
                "The glob {given} leads outside the workspace. Start it inside, without `..`."
            );
        }
        let glob = match rooted {
            Some("" | "/") => "**".to_owned(),
            Some(rest) => rest.to_owned(),
            // In an ignore file, these would start a comment and an exception.
            None if glob.starts_with(['#', '!']) => format!("\\{glob}"),
            None => glob.to_string(),
        };

        let mut builder = GitignoreBuilder::new("");
        let flaw =
            builder.allow_unclosed_class(false).add_line(None, &glob).err().map(|flaw| flaw.to_string());
        for reading in literal_readings(&glob) {
            let _ = builder.add_line(None, &reading);
        }
        let readings = builder.build().map_err(|flaw| invalid(&flaw.to_string()))?;
        Ok(Self { readings, is_negated, flaw, has_matched: AtomicBool::new(false) })
    }

    /// `path` is a file's, relative to the workspace.
    pub fn admits(&self, path: &[u8]) -> bool {
        let path = String::from_utf8_lossy(path);
        // A name may start with what only looks like a slash.
        let path = appearance(&path);
        let matches =
            self.readings.matched_path_or_any_parents(path.trim_start_matches('/'), false).is_ignore();
        if matches && self.flaw.is_some() {
            self.has_matched.store(true, Ordering::Relaxed);
        }
        matches != self.is_negated
    }

    /// After a whole search: refuses a glob that is not valid, and was no file's name either.
    pub fn check_understood(&self) -> Result<()> {
        let flaw = self.flaw.as_ref().filter(|_| !self.has_matched.load(Ordering::Relaxed));
        flaw.map_or(Ok(()), |flaw| Err(invalid(flaw)))
    }
}

/// `glob` with brackets or braces escaped: in all of it, or only in its folders.
fn literal_readings(glob: &str) -> BTreeSet<String> {
    let splits = [glob.len(), glob.rfind('/').unwrap_or(0)].map(|at| glob.split_at(at));
    let readings =
        MAYBE_LITERAL.iter().flat_map(|special| splits.map(|(start, rest)| escape(start, special) + rest));
    readings.filter(|reading| reading != glob).collect()
}

fn escape(glob: &str, special: &str) -> String {
    let (mut escaped, mut characters) = (String::new(), glob.chars());
    while let Some(character) = characters.next() {
        if special.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        if character == '\\' {
            escaped.extend(characters.next());
        }
    }
    escaped
}

fn invalid(flaw: &str) -> Error {
    Code::InvalidArgument.because(format!("The glob is not valid ({flaw}). Write it like `src/**/*.rs`."))
}
