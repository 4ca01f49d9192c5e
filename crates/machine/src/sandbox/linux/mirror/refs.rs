//! Branches and tags. Each moves by compare-and-swap, the loser of a race is kept, and so is whatever is dropped.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    fs,
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use bstr::ByteSlice;
use cap_std::fs::OpenOptions;

use super::{
    files::{Change, Outcome, bytes_of},
    pair::{Pair, Progress},
    side::{Content, Side},
};
use crate::{
    git_data::{
        plumbing,
        screen::{DROPPED, Part, part_of, split_worktree},
    },
    sandbox::linux::disk,
};

const PACKED: &str = "packed-refs";

/// Each names an id, or another as `ref: NAME`.
pub(super) type Refs = BTreeMap<OsString, String>;

pub(super) fn all(side: &Side) -> io::Result<Refs> {
    let packed = side.read(PACKED.as_ref())?;
    let lines = bytes_of(&packed).lines().filter_map(|line| line.split_once_str(" "));
    let packed = lines.filter(|(id, name)| is_id(id) && name.starts_with(b"refs/"));
    let loose = side.files.iter().filter(|(path, _)| part_of(path) == Part::Ref);
    Ok((packed.map(|(id, name)| (OsStr::from_bytes(name).into(), id.to_str_lossy().into())))
        .chain(loose.filter_map(|(path, seen)| Some((path.into(), seen.value.clone()?))))
        .collect())
}

pub(super) fn is_id(text: &[u8]) -> bool {
    [40, 64].contains(&text.len()) && text.iter().all(u8::is_ascii_hexdigit)
}

/// A replacement would change what the owner sees of commits that are not the sandbox's.
fn is_plain_name(name: &Path) -> bool {
    let is_valid = gix_validate::reference::name(name.as_os_str().as_bytes().as_bstr()).is_ok();
    is_valid && name.starts_with("refs") && !name.starts_with("refs/replace")
}

/// Git never deletes the branch that is checked out.
pub(super) fn has_lost_its_branch(pair: &Pair) -> bool {
    let head = pair.private.value("HEAD").filter(|head| pair.owners.value("HEAD") == Some(head));
    let branch = head
        .and_then(|head| head.strip_prefix("ref: "))
        .map(OsStr::new)
        .filter(|_| pair.private.has_new_refs);
    branch.is_some_and(|branch| {
        let has = |side| all(side).is_ok_and(|refs| refs.contains_key(branch));
        pair.base.refs.contains_key(branch)
            && pair.private.value(branch).is_none()
            && !has(&pair.private)
            && has(&pair.owners)
    })
}

pub(super) fn sync(pair: &mut Pair) -> io::Result<()> {
    if !pair.owners.has_new_refs && !pair.private.has_new_refs {
        return Ok(());
    }
    let (owners, private) = (all(&pair.owners)?, all(&pair.private)?);
    let is_current =
        pair.owners.is_unchanged(PACKED.as_ref())? && pair.private.is_unchanged(PACKED.as_ref())?;
    if !pair.unless_busy(is_current, Progress::OwnersBusy) {
        return Ok(());
    }
    let names: BTreeSet<_> =
        owners.keys().chain(private.keys()).chain(pair.base.refs.keys()).cloned().collect();
    let is_moved = |name: &&OsString| {
        private.get(*name) != pair.base.refs.get(*name) && private.get(*name) != owners.get(*name)
    };
    let moved: Vec<_> = names
        .iter()
        .filter(is_moved)
        .filter_map(|name| Some((Path::new(name), &**private.get(name)?)))
        .collect();
    let refused = unsound(pair, &moved)?;

    let (mut outward, mut inward) = (Vec::new(), Vec::new());
    for name in names {
        let (theirs, ours, before) = (owners.get(&name), private.get(&name), pair.base.refs.get(&name));
        if theirs == ours {
            agree(pair, name, theirs);
        } else if ours == before || refused.contains(Path::new(&name)) {
            inward.push((name, theirs));
        } else if theirs == before {
            outward.push((name, ours));
        } else if ours.map_or(Ok(true), |id| keep_loser(pair, name.as_ref(), id))? {
            inward.push((name, theirs));
        }
    }
    for (name, value) in set_all(&mut pair.owners, &outward)? {
        let (worktree, short) = split_worktree(name.as_ref());
        pair.unnamed.extend(owners.get(name).map(|old| (old.clone(), worktree.join("logs").join(short))));
        agree(pair, name.clone(), value);
    }
    for (name, value) in set_all(&mut pair.private, &inward)? {
        agree(pair, name.clone(), value);
    }
    for (moves, busy) in [(outward, Progress::OwnersBusy), (inward, Progress::PrivateBusy)] {
        let is_done = moves.iter().all(|(name, value)| pair.base.refs.get(name) == *value);
        pair.unless_busy(is_done, busy);
    }
    // Our own writes, such as a loser's branch, are looked at once more.
    let is_settled = pair.progress == Progress::Done && owners == private;
    (pair.owners.has_new_refs, pair.private.has_new_refs) = (!is_settled, !is_settled);
    Ok(())
}

fn agree(pair: &mut Pair, name: OsString, value: Option<&String>) {
    match value {
        Some(value) => pair.base.refs.insert(name, value.clone()),
        None => pair.base.refs.remove(&name),
    };
}

type Move<'a> = (OsString, Option<&'a String>);

/// Returns those that were done.
fn set_all<'a, 'b>(
    side: &mut Side,
    moves: &'a [Move<'b>],
) -> io::Result<Vec<(&'a OsString, Option<&'b String>)>> {
    let deleted: BTreeSet<_> =
        moves.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name.as_bytes()).collect();
    if !deleted.is_empty() && !unpack(side, &deleted)? {
        return Ok(Vec::new());
    }
    let mut done = Vec::new();
    // Deletions come first, since a branch can take the name of another's folder.
    for (name, value) in
        moves.iter().filter(|it| it.1.is_none()).chain(moves.iter().filter(|it| it.1.is_some()))
    {
        let content = value.map(|value| Content::plain(format!("{value}\n")));
        if side.swap(name.as_ref(), content.as_ref(), Some(PACKED.as_ref()))? {
            done.push((name, *value));
        }
    }
    Ok(done)
}

fn unpack(side: &mut Side, names: &BTreeSet<&[u8]>) -> io::Result<bool> {
    let (packed, mut is_dropped) = (side.read(PACKED.as_ref())?, false);
    let is_kept = |line: &&[u8]| {
        // Such a line belongs to the tag above it.
        if !line.starts_with(b"^") {
            is_dropped =
                line.trim_ascii_end().split_once_str(" ").is_some_and(|(_, name)| names.contains(name));
        }
        !is_dropped
    };
    let kept = Vec::from_iter(bytes_of(&packed).lines_with_terminator().filter(is_kept).flatten().copied());
    Ok(kept == bytes_of(&packed) || side.swap(PACKED.as_ref(), Some(&Content::plain(kept)), None)?)
}

/// Those with a bad name, or whose history the owner's side does not have whole. The commits of the others are
/// recorded as a sandbox's.
fn unsound(pair: &mut Pair, moved: &[(&Path, &str)]) -> io::Result<BTreeSet<PathBuf>> {
    let (mut refused, mut tips) = (BTreeSet::new(), Vec::new());
    for &(path, value) in moved {
        let name = split_worktree(path).1;
        let is_branch = name == "HEAD" || name.starts_with("refs/heads");
        match value.strip_prefix("ref: ") {
            _ if name != "HEAD" && !is_plain_name(name) => drop(refused.insert(path.to_owned())),
            Some(target) if is_plain_name(target.as_ref()) => {}
            None if is_id(value.as_bytes()) => {
                tips.push((path, format!("{value}{}\n", if is_branch { "^{commit}" } else { "" })))
            }
            _ => drop(refused.insert(path.to_owned())),
        }
    }
    if !tips.is_empty() && !is_whole(pair, &tips.iter().map(|(_, line)| &**line).collect::<String>())? {
        for (path, line) in tips {
            if !is_whole(pair, &line)? {
                refused.insert(path.to_owned());
            }
        }
    }
    if let Some(first) = refused.first() {
        pair.findings.notices.push(format!(
            "{} was put back as the user has it: it replaces a commit, or names history that is not whole. If that \
             is meant, it takes unsandboxed: true.",
            first.display()
        ));
    }
    Ok(refused)
}

fn is_whole(pair: &Pair, tips: &str) -> io::Result<bool> {
    let settings =
        pair.base.configs.get(OsStr::new("config")).map(|text| text.to_ascii_lowercase()).unwrap_or_default();
    let is_partial = settings.contains_str("promisor") || settings.contains_str("partialclone");
    let missing = if is_partial { "--missing=allow-any" } else { "--missing=error" };
    let args = ["rev-list", "--objects", missing, "--stdin", "--not", "--glob=refs/*"];
    let Some(new) = plumbing(&disk::path_to(&pair.owners.dir), &args, tips.as_bytes())? else {
        return Ok(false);
    };
    // Every other object has its name after it.
    let commits =
        new.lines_with_terminator().filter(|line| is_id(line.trim_end_with(|letter| letter == '\n')));
    fs::File::options()
        .create(true)
        .append(true)
        .open(&pair.made)?
        .write_all(&Vec::from_iter(commits.flatten().copied()))?;

    Ok(true)
}

/// Returns whether it is safe to let the owner's side win.
fn keep_loser(pair: &mut Pair, name: &Path, id: &str) -> io::Result<bool> {
    if !is_id(id.as_bytes()) || name.starts_with("refs/remotes") {
        return Ok(true);
    }
    let short = name.file_name().unwrap_or_default().to_string_lossy();
    let branch = format!("longarm/{short}-{}", &id[..8]);
    let path = Path::new("refs/heads").join(&branch);
    if pair.owners.digest(&path).is_none() {
        let is_done = pair.owners.swap(&path, Some(&Content::plain(format!("{id}\n"))), None)?;
        if !pair.unless_busy(is_done, Progress::OwnersBusy) {
            return Ok(false);
        }
        pair.findings.notices.push(format!(
            "The user moved {short} at the same moment, and theirs stands. This task's commits are on the branch \
             {branch}, and the files are as it left them: commit them again, or merge that branch."
        ));
    }
    Ok(true)
}

pub(super) fn judge_head(pair: &mut Pair, change: Change) -> io::Result<Outcome> {
    let Some(value) = pair.private.value(change.path).map(str::to_owned) else {
        return Ok(change.private_wins());
    };
    Ok(match unsound(pair, &[(change.path, &value)])?.is_empty() {
        true if !change.has_owner_changed => change.private_wins(),
        true if !keep_loser(pair, change.path, &value)? => change.stays_private(),
        _ => change.owners_wins(),
    })
}

/// Notes the ids that a `HEAD` or a log of the owner's is about to stop naming.
pub(super) fn note_unnamed(pair: &mut Pair, path: &Path, new: &[u8]) -> io::Result<()> {
    let old = pair.owners.read(path)?;
    if !new.starts_with(bytes_of(&old)) {
        let ids = bytes_of(&old).lines().flat_map(|line| line.split_str(" ").take(2)).filter(|id| is_id(id));
        let log =
            if path.ends_with("HEAD") { split_worktree(path).0.join("logs/HEAD") } else { path.to_owned() };
        pair.unnamed.extend(ids.map(|id| (id.to_str_lossy().into(), log.clone())));
    }
    Ok(())
}

/// Git keeps what any log names, and lists this one among no branches.
pub(super) fn keep_dropped(pair: &mut Pair) -> io::Result<()> {
    let mut dropped = BTreeSet::from_iter(pair.unnamed.iter().map(|(id, _)| id.clone()));
    dropped.retain(|id| is_id(id.as_bytes()) && id.bytes().any(|digit| digit != b'0'));
    let logs = BTreeSet::from_iter(pair.unnamed.drain(..).map(|(_, log)| log));
    for log in
        logs.into_iter().chain(["logs/HEAD".into()]).filter(|_| !dropped.is_empty()).collect::<Vec<_>>()
    {
        let text = pair.owners.read(&log)?;
        let named = bytes_of(&text).lines().flat_map(|line| line.split_str(" ").take(2));
        named.for_each(|id| _ = dropped.remove(&*id.to_str_lossy()));
    }
    pair.base.refs.values().for_each(|id| _ = dropped.remove(id));
    let Some(last) = dropped.last() else { return Ok(()) };
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let line = |id: &String| {
        format!("{} {id} Sandbox <> {now} +0000\tdropped in the sandbox\n", "0".repeat(id.len()))
    };
    pair.owners.dir.create_dir_all("logs")?;
    let mut log = pair
        .owners
        .dir
        .open_with(Path::new("logs").join(DROPPED), OpenOptions::new().create(true).append(true))?;
    log.write_all(dropped.iter().map(line).collect::<String>().as_bytes())?;
    pair.owners.dir.write(DROPPED, format!("{last}\n"))
}
