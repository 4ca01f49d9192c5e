//! Moves new objects to the owner's side. Each is copied first and then checked, since its name could be a lie.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, Seek},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use cap_std::fs::Dir;
use gix_index::hash::{self, Kind};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{pair::Pair, refs::is_id, side::unless_gone};
use crate::{folder::open_regular, git_data::plumbing, protected::end_of, sandbox::linux::disk};

const PACKS: &str = "objects/pack";

/// The folders of objects that a repository borrows. `path` is where its own folder lies.
pub(super) fn alternates(repository: &Dir, path: &Path) -> Vec<PathBuf> {
    let (text, _) = disk::read(repository, "objects/info/alternates".as_ref(), 1 << 20).ok().unzip();
    let lines =
        text.iter().flat_map(|text| text.lines()).filter(|line| !line.is_empty() && !line.starts_with(b"#"));
    lines.map(|line| end_of(&path.join("objects").join(line.to_path_lossy()))).collect()
}

/// Each folder goes to `watch` first, since git can write an object and nothing else.
pub(super) fn import(pair: &Pair, watch: &dyn Fn(&Dir)) -> io::Result<()> {
    let (private, owners) = (&pair.private.dir, &pair.owners.dir);
    private.open_dir(PACKS).iter().for_each(watch);
    for path in files_below(private, "objects".into(), 1, watch) {
        let id: String = path.iter().skip(1).map(OsStr::to_string_lossy).collect();
        if is_id(id.as_bytes()) {
            import_file(private, owners, &path, |file| {
                loose_id(file, id.len()).is_some_and(|real| real == id)
            })?;
        }
    }
    for path in files_below(private, "lfs/objects".into(), 2, &|_| ()) {
        let named = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if named.len() == 64 && path.with_file_name("").ends_with(Path::new(&named[..2]).join(&named[2..4])) {
            import_file(private, owners, &path, |file| lfs_id(file).is_ok_and(|real| real == named))?;
        }
    }
    packs(pair).iter().filter(|pack| !is_imported(pair, pack)).try_for_each(|pack| import_pack(pair, pack))
}

/// Only while no git runs inside, since one that repacks expects its packs to stay.
pub(super) fn forget_imported_packs(pair: &Pair) {
    if !pair.books.join("packs").exists() {
        return;
    }
    for pack in packs(pair).iter().filter(|pack| is_imported(pair, pack)) {
        for extension in ["idx", "pack", "rev", "bitmap", "mtimes", "promisor", "keep"] {
            let _ = pair.private.dir.remove_file(pack.with_extension(extension));
        }
    }
    let _ = pair.private.dir.remove_file(Path::new(PACKS).join("multi-pack-index"));
    disk::discard(&pair.books.join("packs"));
}

/// Each pass would list them. Only while no git runs inside.
pub(super) fn remove_empty_folders(pair: &Pair) {
    let folders = files_below(&pair.private.dir, "objects".into(), 0, &|_| ());
    folders.into_iter().for_each(|folder| drop(pair.private.dir.remove_dir(folder)));
}

/// The files that lie `depth` folders below `folder`, each named by two hexadecimal digits.
fn files_below(dir: &Dir, folder: PathBuf, depth: usize, watch: &dyn Fn(&Dir)) -> Vec<PathBuf> {
    let Ok(open) = dir.open_dir(&folder).inspect(watch) else { return Vec::new() };
    let names = open.entries().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let is_hex = |name: &std::ffi::OsString| name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
    let paths =
        names.filter(|name| is_hex(name) && (depth == 0 || name.len() == 2)).map(|name| folder.join(name));
    if depth == 0 {
        paths.collect()
    } else {
        paths.flat_map(|inner| files_below(dir, inner, depth - 1, watch)).collect()
    }
}

/// Git inside finds the object among the borrowed ones from then on.
fn import_file(
    private: &Dir,
    owners: &Dir,
    path: &Path,
    is_genuine: impl Fn(&File) -> bool,
) -> io::Result<()> {
    if !owners.exists(path) {
        let Some((draft, folder)) = draft_of(private, owners, path)? else { return Ok(()) };
        if is_genuine(draft.as_file()) {
            draft.persist(disk::path_to(&folder).join(path.file_name().unwrap_or_default()))?;
        }
    }
    // It does no harm if it stays.
    let _ = private.remove_file(path);
    Ok(())
}

/// A copy beside where the file would go. `None` if it is no plain file.
fn draft_of(private: &Dir, owners: &Dir, path: &Path) -> io::Result<Option<(NamedTempFile, Dir)>> {
    let Some((mut file, _)) = open_regular(private, path.as_ref()).ok().filter(|(_, found)| found.is_file())
    else {
        return Ok(None);
    };
    owners.create_dir_all(path.with_file_name(""))?;
    let folder = owners.open_dir(path.with_file_name(""))?;
    // Git clears away what starts like this, should we die.
    let mut draft = tempfile::Builder::new()
        .prefix("tmp_obj_")
        .permissions(Permissions::from_mode(0o444))
        .tempfile_in(disk::path_to(&folder))?;
    io::copy(&mut file, draft.as_file_mut())?;
    draft.rewind()?;
    Ok(Some((draft, folder)))
}

fn loose_id(file: &File, digits: usize) -> Option<String> {
    let mut hashing = hash::io::Write::new(io::sink(), Kind::from_hex_len(digits)?);
    io::copy(&mut flate2::read::ZlibDecoder::new(file), &mut hashing).ok()?;
    Some(hashing.hash.try_finalize().ok()?.to_string())
}

fn lfs_id(file: &File) -> io::Result<String> {
    let (mut reader, mut hasher) = (io::BufReader::with_capacity(1 << 16, file), Sha256::new());
    while let chunk @ [_, ..] = io::BufRead::fill_buf(&mut reader)? {
        hasher.update(chunk);
        let length = chunk.len();
        io::BufRead::consume(&mut reader, length);
    }
    Ok(disk::hex(&hasher.finalize()))
}

/// Git gives a pack its index last.
fn packs(pair: &Pair) -> Vec<PathBuf> {
    let names =
        pair.private.dir.read_dir(PACKS).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let is_whole = |name: &str| {
        name.strip_prefix("pack-")
            .and_then(|it| it.strip_suffix(".idx"))
            .is_some_and(|id| is_id(id.as_bytes()))
    };
    names
        .filter(|name| name.to_str().is_some_and(is_whole))
        .map(|name| Path::new(PACKS).join(name).with_extension("pack"))
        .collect()
}

fn is_imported(pair: &Pair, pack: &Path) -> bool {
    pair.books.join("packs").join(pack.file_name().unwrap_or_default()).exists()
}

fn import_pack(pair: &Pair, pack: &Path) -> io::Result<()> {
    let (private, owners) = (&pair.private.dir, &pair.owners.dir);
    if let Some((draft, _)) = unless_gone(draft_of(private, owners, pack))?.flatten() {
        let (repository, draft) = (disk::path_to(owners), draft.into_temp_path().keep()?);
        let draft = Path::new(PACKS).join(draft.file_name().unwrap_or_default());
        let index = draft.with_added_extension("idx");
        let args = [
            "index-pack".as_ref(),
            "--no-rev-index".as_ref(),
            "-o".as_ref(),
            index.as_os_str(),
            draft.as_os_str(),
        ];
        let named = plumbing(&repository, &args, b"").and_then(|id| {
            let Some(id) = id else { return Ok(()) };
            let named = Path::new(PACKS).join(format!("pack-{}", id.trim_ascii().to_str_lossy()));
            if private.exists(pack.with_extension("promisor")) {
                owners.write(named.with_extension("promisor"), "")?;
            }
            owners.rename(&draft, owners, named.with_extension("pack"))?;
            owners.rename(&index, owners, named.with_extension("idx"))
        });
        [draft, index].into_iter().for_each(|left| drop(owners.remove_file(left)));
        named?;
    }
    fs::create_dir_all(pair.books.join("packs"))?;
    fs::write(pair.books.join("packs").join(pack.file_name().unwrap_or_default()), "")
}
