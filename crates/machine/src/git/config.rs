//! Git's settings, told apart by where they stand: in the user's own files, or in the repository's.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use longarm_protocol::{Result, refuse};
use parking_lot::Mutex;

use super::{Layout, call::Call};
use crate::{
    environment::{in_home, listed},
    folder::with_home,
    stamp::Inputs,
};

pub(super) type Settings = Vec<(String, String)>;

/// No folder can have this path, so no hook is found in it. Git for Windows knows the name too.
pub(super) const NOWHERE: &str = "/dev/null";

const ALWAYS: [(&str, &str); 9] = [
    ("core.hooksPath", NOWHERE),
    ("core.fsmonitor", "false"),
    ("core.splitIndex", "false"),
    ("core.quotePath", "false"),
    ("submodule.recurse", "false"),
    ("i18n.logOutputEncoding", "UTF-8"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("fetch.writeCommitGraph", "false"),
];

/// Programs under names of the repository's choosing: a key's start and end, and what stands there while they may not run.
const PROGRAMS: [(&str, &str, &str); 6] = [
    ("filter.", ".clean", ""),
    ("filter.", ".smudge", ""),
    ("filter.", ".process", ""),
    ("merge.", ".driver", "false"),
    ("lfs.extension.", "", ""),
    ("lfs.customtransfer.", "", ""),
];

/// What `git lfs install --local` writes.
const STOCK_LFS: [&str; 3] = ["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];

/// Settings that name no program, and that every call must agree on.
const HARMLESS: &str = "user.name user.email author.name author.email committer.name committer.email";

const MOST_REMEMBERED: usize = 2_000;

pub(super) fn means_on(value: &str) -> bool {
    !listed("0 false no off", value) && !value.is_empty()
}

pub(super) struct Entry {
    pub is_users: bool,
    pub key: String,
    pub value: String,
}

pub(super) struct Config {
    /// In git's order, where a later entry wins.
    entries: Vec<Entry>,
    inputs: Inputs,
}

impl Config {
    pub async fn read(layout: &Layout) -> Result<Arc<Self>> {
        static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Arc<Config>>>> = LazyLock::new(Mutex::default);
        if let Some(known) = KNOWN.lock().get(&layout.own).filter(|known| known.inputs.are_unchanged()) {
            return Ok(known.clone());
        }
        let config = Arc::new(Self::ask_git(layout).await?);
        let mut known = KNOWN.lock();
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        Ok(known.entry(layout.own.clone()).insert_entry(config).get().clone())
    }

    async fn ask_git(layout: &Layout) -> Result<Self> {
        let (mut inputs, mut entries) = (Inputs::default(), Vec::new());
        // An include can depend on the branch.
        let own = [layout.common.join("config"), layout.own.join("config.worktree"), layout.own.join("HEAD")];
        let users = [".gitconfig", ".config/git/config"].into_iter().filter_map(in_home);
        let named = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"]
            .into_iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from);
        users.chain(named).chain(own).chain(["/etc/gitconfig".into()]).for_each(|file| inputs.note(&file));

        let listing =
            Call::new(layout, ["config", "--list", "--show-scope", "--show-origin", "-z"]).bytes().await?;
        let listing = String::from_utf8_lossy(&listing);
        let mut fields = listing.split('\0');
        while let (Some(scope), Some(origin), Some(setting)) = (fields.next(), fields.next(), fields.next()) {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            // A key that we cannot spell could not be overridden.
            if key.contains(char::REPLACEMENT_CHARACTER) {
                refuse!(InvalidArgument, "A section's name in git's config is not UTF-8. Correct it.");
            }
            if let Some(file) = origin.strip_prefix("file:").map(Path::new) {
                inputs.note(file);
                if key.starts_with("include") {
                    inputs.note(&file.with_file_name("").join(with_home(value.as_ref())));
                }
            }
            entries.push(Entry {
                is_users: !matches!(scope, "local" | "worktree"),
                key: key.into(),
                value: value.into(),
            });
        }
        Ok(Self { entries, inputs })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).last()
    }

    pub fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(move |entry| entry.key == key).map(|entry| entry.value.as_str())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(means_on)
    }

    pub fn users(&self, key: &str) -> Option<&str> {
        self.entries
            .iter()
            .rfind(|entry| entry.is_users && entry.key == key)
            .map(|entry| entry.value.as_str())
    }

    pub fn of_repository(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.is_users)
    }

    /// The names between a key's `start` and `end`, such as those of the remotes.
    pub fn names<'a>(&'a self, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
        self.entries.iter().filter_map(move |entry| entry.key.strip_prefix(start)?.strip_suffix(end))
    }

    /// The filters and merge drivers of the repository's own, each with what stands in its place while it may not run.
    pub fn programs(&self) -> impl Iterator<Item = (&Entry, &'static str)> {
        self.of_repository().filter_map(|entry| {
            let Entry { key, value, .. } = entry;
            let (.., instead) =
                PROGRAMS.iter().find(|(start, end, _)| key.starts_with(start) && key.ends_with(end))?;
            let is_known = value.is_empty() || value == "true" || STOCK_LFS.contains(&&**value);
            (!is_known && self.users(key) != Some(value)).then_some((entry, *instead))
        })
    }

    /// What to lay over the repository's config.
    pub fn overrides(&self, runs_programs: bool) -> Settings {
        let mut settings = Settings::new();
        // Git would pass over a filter that fails, as one may in a sandbox, and commit what it was meant to take out.
        let filters =
            [".clean", ".smudge", ".process"].into_iter().flat_map(|end| self.names("filter.", end));
        for name in BTreeSet::from_iter(filters) {
            let key = |end: &str| format!("filter.{name}.{end}");
            let is_set = |end: &str| self.get(&key(end)).is_some_and(|command| !command.is_empty());
            if ["clean", "smudge", "process"].into_iter().any(is_set) {
                let missing = ["clean", "smudge"].into_iter().filter(|end| !is_set(end));
                settings.extend(
                    missing.map(|end| (key(end), "cat".into())).chain([(key("required"), "true".into())]),
                );
            }
        }
        let forbidden = self.programs().filter(|_| !runs_programs);
        settings.extend(forbidden.map(|(entry, instead)| (entry.key.clone(), instead.into())));
        settings.extend(
            self.names("hook.", ".command").map(|name| (format!("hook.{name}.command"), "true".into())),
        );
        self.completed(settings)
    }

    /// The whole config of a stranger. Its addresses have been rewritten already.
    pub fn without_the_repositorys(&self) -> Settings {
        let is_wanted = |entry: &&Entry| {
            entry.is_users && !listed("include* url.* remote.* hook.* lfs.storage", &entry.key)
        };
        self.completed(
            self.entries.iter().filter(is_wanted).map(|it| (it.key.clone(), it.value.clone())).collect(),
        )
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
