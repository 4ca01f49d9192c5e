//! Git's settings, told apart by who wrote them: the user, or whoever can write to the repository.

use std::path::PathBuf;

use longarm_protocol::{Result, refuse};

use super::{Layout, call::Call};
use crate::folder::real_path;

pub(super) type Settings = Vec<(String, String)>;

/// No folder can have this path, so no hook is found in it. Git for Windows knows the name too.
pub(super) const NOWHERE: &str = "/dev/null";

const ALWAYS: [(&str, &str); 6] = [
    ("core.hooksPath", NOWHERE),
    ("core.fsmonitor", "false"),
    ("core.splitIndex", "false"),
    ("core.quotePath", "false"),
    ("submodule.recurse", "false"),
    ("i18n.logOutputEncoding", "UTF-8"),
];

/// Programs under names of the repository's choosing: a key's start and end, and what to put instead.
/// A filter that is `required`, such as one that encrypts, then fails its command instead of being skipped.
const PROGRAMS: [(&str, &str, &str); 7] = [
    ("filter.", ".clean", ""),
    ("filter.", ".smudge", ""),
    ("filter.", ".process", ""),
    ("merge.", ".driver", "git merge-file %A %O %B"),
    ("hook.", ".command", "true"),
    ("lfs.extension.", "", ""),
    ("lfs.customtransfer.", "", ""),
];

/// Settings that name no program, and that every call must agree on.
const HARMLESS: &str = "user.name user.email author.name author.email committer.name committer.email \
    core.autocrlf core.eol core.symlinks core.filemode core.ignorecase core.precomposeunicode core.longpaths";

pub(super) fn means_on(value: &str) -> bool {
    !["", "0", "false", "no", "off"].contains(&&*value.to_lowercase())
}

struct Entry {
    is_users: bool,
    key: String,
    value: String,
}

/// In git's order, where a later entry wins.
pub(super) struct Config(Vec<Entry>);

impl Config {
    pub async fn read(layout: &Layout) -> Result<Self> {
        let listing = Call::new(layout, ["config", "--list", "--show-scope", "-z"]).bytes().await?;
        let listing = String::from_utf8_lossy(&listing);
        let mut fields = listing.split('\0');
        let entries = std::iter::from_fn(|| {
            let (scope, setting) = (fields.next()?, fields.next()?);
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            Some(Entry {
                is_users: !matches!(scope, "local" | "worktree"),
                key: key.into(),
                value: value.into(),
            })
        });
        let entries: Vec<_> = entries.collect();
        // A key that we cannot spell could not be overridden.
        if entries.iter().any(|entry| entry.key.contains(char::REPLACEMENT_CHARACTER)) {
            refuse!(InvalidArgument, "A section's name in git's config is not UTF-8. Correct it.");
        }
        Ok(Self(entries))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|entry| entry.key == key).map(|entry| entry.value.as_str())
    }

    pub fn users(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|entry| entry.is_users && entry.key == key).map(|entry| entry.value.as_str())
    }

    /// The names between a key's `start` and `end`, such as those of the remotes.
    pub fn names<'a>(&'a self, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter_map(move |entry| entry.key.strip_prefix(start)?.strip_suffix(end))
    }

    /// What to lay over the repository's config. The sandbox hides the user's, so part of it is repeated.
    pub fn overrides(&self) -> Settings {
        let mut settings = self.of_user(|key| key.starts_with("filter."));
        for Entry { key, .. } in self.0.iter().filter(|entry| !entry.is_users) {
            let program =
                PROGRAMS.iter().find(|(start, end, _)| key.starts_with(start) && key.ends_with(end));
            settings.extend(
                program.map(|(.., instead)| (key.clone(), self.users(key).unwrap_or(instead).into())),
            );
        }
        let files = self.users_files().filter(|(key, _)| self.get(key) == self.users(key));
        settings.extend(files.map(|(key, path)| (key.into(), path.to_string_lossy().into())));
        self.completed(settings)
    }

    /// The whole config of a stranger.
    pub fn without_the_repositorys(&self) -> Settings {
        self.completed(self.of_user(|key| !key.starts_with("include")))
    }

    /// The user's own ignore and attributes files, by their keys.
    pub fn users_files(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let home = std::env::home_dir().unwrap_or_default();
        let config = std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
        [("core.excludesfile", "git/ignore"), ("core.attributesfile", "git/attributes")]
            .into_iter()
            .filter_map(move |(key, usual)| {
                let named = self.users(key).map(|path| home.join(path.strip_prefix("~/").unwrap_or(path)));
                Some((key, real_path(&named.unwrap_or_else(|| config.join(usual))).ok()?))
            })
    }

    fn of_user(&self, wanted: impl Fn(&str) -> bool) -> Settings {
        let entries = self.0.iter().filter(|entry| entry.is_users && wanted(&entry.key));
        entries.map(|entry| (entry.key.clone(), entry.value.clone())).collect()
    }

    fn completed(&self, mut settings: Settings) -> Settings {
        // A fresh computer has no identity, and work done unattended must still be committed.
        let nameless = [("user.name", "Longarm"), ("user.email", "longarm@localhost")];
        let harmless = HARMLESS.split_whitespace().filter_map(|key| Some((key, self.get(key)?)));
        let all = nameless.into_iter().chain(harmless).chain(ALWAYS);
        settings.extend(all.map(|(key, value)| (key.to_owned(), value.to_owned())));
        settings
    }
}
