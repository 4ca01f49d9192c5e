//! Git's config files, and the paths that they name. Git itself parses them, so that both read the same.

use std::{
    collections::HashMap,
    env, io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use bstr::{BString, ByteSlice};
use parking_lot::Mutex;

use super::plumbing;
use crate::{environment, folder::with_home, git::Layout, stamp::Inputs};

const MOST_FILES: usize = 64;
const LARGEST_FILE: u64 = 4 << 20;

/// Keys whose value is a file or folder that git reads.
const READ: &str = "core.excludesfile core.attributesfile commit.template init.templatedir blame.ignorerevsfile \
    mailmap.file diff.orderfile gpg.ssh.allowedsignersfile http.sslcainfo http.sslcapath";

/// The last names of keys whose value is a command line.
const COMMANDS: &str = "clean smudge process driver command cmd textconv external fsmonitor editor pager askpass \
    sshcommand helper program difffilter";

/// The key's section and last name are in lower case. A key alone means true.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Setting {
    pub key: BString,
    pub value: Option<BString>,
}

impl Setting {
    /// The section, the subsection and the last name.
    pub fn parts(&self) -> (&str, Option<&[u8]>, &str) {
        let (section, rest) = self.key.split_once_str(".").unwrap_or((b"", &self.key));
        let (subsection, name) =
            rest.rsplit_once_str(".").map_or((None, rest), |(inner, name)| (Some(inner), name));
        (section.to_str().unwrap_or_default(), subsection, name.to_str().unwrap_or_default())
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        self.value.as_ref().map_or("true".into(), |value| value.to_str_lossy())
    }
}

/// `None` if git cannot read it either.
pub(crate) fn parse_settings(text: &[u8]) -> io::Result<Option<Vec<Setting>>> {
    let listing =
        plumbing(&env::temp_dir(), &["config", "--file", "-", "--no-includes", "--list", "-z"], text)?;
    let setting = |entry: &[u8]| match entry.split_once_str("\n") {
        Some((key, value)) => Setting { key: key.into(), value: Some(value.into()) },
        None => Setting { key: entry.into(), value: None },
    };
    Ok(listing
        .map(|listing| listing.split_str("\0").filter(|entry| !entry.is_empty()).map(setting).collect()))
}

#[cfg(target_os = "linux")]
pub(crate) fn write_settings<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> Vec<u8> {
    let quoted = |text: &[u8]| {
        [b"\"", &*text.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n"), b"\""].concat()
    };
    let (mut text, mut last_heading) = (Vec::new(), Vec::new());
    for setting in settings {
        let (section, subsection, name) = setting.parts();
        let subsection = subsection.map(|name| [b" ", &*quoted(name)].concat()).unwrap_or_default();
        let heading = [b"[", section.as_bytes(), &subsection, b"]\n"].concat();
        if heading != last_heading {
            text.extend(&heading);
            last_heading = heading;
        }
        let value =
            setting.value.as_ref().map(|value| [b" = ", &*quoted(value)].concat()).unwrap_or_default();
        text.extend([b"\t", name.as_bytes(), &value, b"\n"].concat());
    }
    text
}

pub(crate) struct File {
    pub path: PathBuf,
    /// None of them if it is missing.
    pub settings: Vec<Setting>,
    inputs: Inputs,
}

impl File {
    fn read(path: &Path) -> Arc<Self> {
        static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Arc<File>>>> = LazyLock::new(Mutex::default);
        let known = KNOWN.lock().get(path).cloned();
        known.filter(|known| known.inputs.are_unchanged()).unwrap_or_else(|| {
            let mut inputs = Inputs::default();
            inputs.note(path);
            let is_plain = path.metadata().is_ok_and(|file| file.is_file() && file.len() < LARGEST_FILE);
            let text = is_plain.then(|| std::fs::read(path).ok()).flatten();
            let settings = text.and_then(|text| parse_settings(&text).ok()?).unwrap_or_default();
            let file = Arc::new(Self { path: path.to_owned(), settings, inputs });
            KNOWN.lock().insert(path.to_owned(), file.clone());
            file
        })
    }

    fn includes(&self) -> impl Iterator<Item = PathBuf> {
        let is_include = |setting: &&Setting| matches!(setting.parts(), ("include" | "includeif", _, "path"));
        let path = |setting: &Setting| {
            self.path.with_file_name("").join(with_home(setting.text().as_ref().as_ref()))
        };
        self.settings.iter().filter(is_include).map(path)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    Run,
}

/// The files that could hold for a repository, with all that they include under any condition.
pub(crate) struct Settings {
    pub files: Vec<Arc<File>>,
    pub inputs: Inputs,
}

impl Settings {
    /// Without a repository, the user's own.
    pub fn in_force(repository: Option<&Layout>) -> Self {
        let mut ahead = match env::var_os("GIT_CONFIG_GLOBAL") {
            Some(path) => vec![path.into()],
            None => {
                [".gitconfig", ".config/git/config"].into_iter().filter_map(environment::in_home).collect()
            }
        };
        ahead.extend(env::var_os("GIT_CONFIG_SYSTEM").map(PathBuf::from));
        ahead.extend(
            repository.into_iter().flat_map(|it| [it.common.join("config"), it.own.join("config.worktree")]),
        );
        let mut found = Self { files: Vec::new(), inputs: Inputs::default() };
        while let Some(path) = ahead.pop().filter(|_| found.files.len() < MOST_FILES) {
            if path.is_absolute() && !found.files.iter().any(|file| file.path == path) {
                let file = File::read(&path);
                ahead.extend(file.includes());
                found.inputs.include(&file.inputs);
                found.files.push(file);
            }
        }
        found
    }

    /// What they name, for a working tree at `top`. Of a command line, that is each word that looks like a path.
    pub fn paths(&self, top: &Path) -> Vec<(PathBuf, Use)> {
        let place =
            |word: &str| top.join(with_home(word.replace("$HOME/", "~/").as_ref())).components().collect();
        let mut paths = Vec::new();
        for setting in self.files.iter().flat_map(|file| &file.settings) {
            let ((section, _, name), value) = (setting.parts(), setting.text());
            if setting.key == "core.hookspath" {
                paths.push((place(&value), Use::Run));
            } else if environment::listed(READ, &setting.key.to_str_lossy()) {
                paths.push((place(&value), Use::Read));
            } else if environment::listed(COMMANDS, name) || section == "alias" && value.starts_with('!') {
                let words = value.split([' ', '\t', '\n', '"', '\'', ';', '!', '&', '|']);
                let is_program = |word: &&str| {
                    let path: PathBuf = place(word);
                    path.is_file() || word.starts_with("./") && !path.exists()
                };
                paths.extend(words.filter(is_program).map(|word| (place(word), Use::Run)));
            }
        }
        paths
    }
}
