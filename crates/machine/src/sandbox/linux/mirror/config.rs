//! A repository's settings. Only git's own bookkeeping, such as a branch's upstream, goes out to the owner's.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::Path,
};

use bstr::{BString, ByteSlice};
use cap_std::fs::Dir;

use super::{
    Mirror,
    files::{Change, Outcome, names_back},
    pair::Pair,
    side::{Content, SKELETON},
};
use crate::{
    git_data::{
        Setting,
        harmless::{is_bookkeeping, is_harmless},
        parse_settings, plumbing,
        screen::split_worktree,
        write_settings,
    },
    sandbox::linux::{disk, made},
};

fn by_key(settings: &[Setting]) -> BTreeMap<&BString, Vec<&Setting>> {
    let mut keys = BTreeMap::<_, Vec<_>>::new();
    settings.iter().for_each(|setting| keys.entry(&setting.key).or_default().push(setting));
    keys
}

/// What else the sandbox has set goes on holding inside, until the owner sets that key.
pub(super) fn merge(pair: &mut Pair, change: Change, has_private_changed: bool) -> io::Result<Outcome> {
    let (owners_text, private_text) = change.texts();
    let base_text = pair.base.configs.get(change.path.as_os_str()).map_or(&[][..], Vec::as_slice);
    let is_deleted = change.private.is_none() && change.path == "config";
    let (Some(base), Some(owners), Some(private), false) =
        (parse_settings(base_text)?, parse_settings(owners_text)?, parse_settings(private_text)?, is_deleted)
    else {
        return Ok(change.owners_wins());
    };
    let [before, theirs, ours] = [&base, &owners, &private].map(|settings| by_key(settings));
    let keys: BTreeSet<_> = before.keys().chain(ours.keys()).copied().collect();
    let changed =
        keys.into_iter().filter(|key| ours.get(key) != before.get(key) && theirs.get(key) == before.get(key));
    let (shared, kept): (Vec<_>, Vec<_>) = changed.partition(|key| match ours.get(key) {
        Some(settings) => settings.iter().all(|setting| is_bookkeeping(setting)),
        None => key.starts_with(b"branch.") || before[key].iter().all(|setting| is_bookkeeping(setting)),
    });
    if has_private_changed && !kept.is_empty() {
        pair.findings.kept_inside.push(change.path.into());
    }

    let values = |key| ours.get(key).map_or(&[][..], Vec::as_slice);
    let new_owners = match shared.is_empty() {
        true => change.owners.clone(),
        false => Some(Content::plain(edited(
            &pair.books,
            owners_text,
            shared.iter().map(|key| (*key, values(key))),
        )?)),
    };
    let new_private = match change.has_owner_changed {
        false => change.private,
        true if kept.is_empty() => new_owners.clone(),
        true => {
            let is_ours = |setting: &&Setting| kept.contains(&&setting.key) || shared.contains(&&setting.key);
            let settings = owners.iter().filter(|it| !is_ours(it)).chain(private.iter().filter(is_ours));
            Some(Content::plain(write_settings(settings)))
        }
    };
    Ok((new_owners, new_private))
}

/// Git edits a draft, so that the owner's comments and layout stay.
fn edited<'a>(
    books: &Path,
    text: &[u8],
    changes: impl Iterator<Item = (&'a BString, &'a [&'a Setting])>,
) -> io::Result<Vec<u8>> {
    fs::write(books.join("config"), text)?;
    let run = |action: &str, words: &[&[u8]]| {
        let start = ["config", "--file", "config", action, "--"].map(OsStr::new);
        plumbing(
            books,
            &Vec::from_iter(start.into_iter().chain(words.iter().map(|it| OsStr::from_bytes(it)))),
            b"",
        )
    };
    for (key, settings) in changes {
        run("--unset-all", &[key])?;
        for setting in settings {
            run("--add", &[key, setting.value.as_ref().map_or(b"true", |value| value.as_bytes())])?;
        }
    }
    fs::read(books.join("config"))
}

/// Gives the owner a submodule that a sandbox has cloned, once its files name it. Returns whether it did.
pub(super) fn adopt_submodule(mirror: &Mirror, private: &Dir, path: &Path) -> io::Result<bool> {
    let Ok((text, _)) = disk::read(private, &path.join("config"), 1 << 20) else { return Ok(false) };
    let (settings, own) = (parse_settings(&text)?.unwrap_or_default(), mirror.owners_path().join(path));
    let is_its_files =
        |setting: &Setting| setting.key == "core.worktree" && names_back(&own.join(&*setting.text()), &own);
    // Inside another submodule's folder, its files would be that one's hooks or config.
    let is_nested = |outer: &Path| {
        let is_module = path.strip_prefix(outer).is_ok_and(|it| split_worktree(it).1.starts_with("modules"));
        mirror.owners.is_file(outer.join("HEAD")) && !is_module
    };
    if !settings.iter().any(is_its_files) || mirror.owners.exists(path) || path.ancestors().any(is_nested) {
        return Ok(false);
    }
    SKELETON.into_iter().try_for_each(|folder| mirror.owners.create_dir_all(path.join(folder)))?;
    let (kept, left_out): (Vec<_>, Vec<_>) =
        settings.iter().partition(|it| is_harmless(it) || is_its_files(it));
    mirror
        .owners
        .write(path.join("config"), if left_out.is_empty() { text } else { write_settings(kept) })?;
    if let Ok((ignored, _)) = disk::read(private, &path.join("info/exclude"), 1 << 20) {
        mirror.owners.write(path.join("info/exclude"), ignored)?;
    }
    mirror.folder.ancestors().nth(2).inspect(|ours| made::note(ours, &own));
    Pair::begin_from_private(mirror, private, path).map(|()| true)
}
