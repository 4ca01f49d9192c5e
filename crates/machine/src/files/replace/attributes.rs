//! Gives a draft all that a file has beside its bytes: owner, mode, ACL, extended attributes and flags.

#[cfg(unix)]
pub(super) use unix::copy;

/// Windows has owners, ACLs and named streams too, which are all kept by writing in place.
#[cfg(not(unix))]
pub(super) fn copy(_from: &std::fs::File, _to: &std::fs::File) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

#[cfg(unix)]
mod unix {
    use std::{
        collections::BTreeMap,
        ffi::OsString,
        fs::File,
        io,
        os::unix::fs::{MetadataExt, fchown},
    };

    use xattr::FileExt;

    /// These vouch for the old bytes, and the system drops or renews them when a file is written.
    const OF_THE_CONTENT: [&str; 4] =
        ["security.capability", "security.evm", "security.ima", "com.apple.decmpfs"];

    /// Sets only what differs, since some file systems give every file the same and refuse any change.
    pub fn copy(from: &File, to: &File) -> io::Result<()> {
        let (wanted, given) = (from.metadata()?, to.metadata()?);
        if (wanted.uid(), wanted.gid()) != (given.uid(), given.gid()) {
            fchown(to, Some(wanted.uid()), Some(wanted.gid()))?;
        }
        copy_extended(from, to)?;
        copy_particular(from, to)?;
        if to.metadata()?.mode() != wanted.mode() {
            to.set_permissions(wanted.permissions())?;
        }
        // The system may drop a set-group-id bit in silence.
        if to.metadata()?.mode() == wanted.mode() {
            Ok(())
        } else {
            Err(io::ErrorKind::PermissionDenied.into())
        }
    }

    /// Linux keeps ACLs and security labels among these. A draft may have inherited some from its folder.
    fn copy_extended(from: &File, to: &File) -> io::Result<()> {
        let (wanted, given) = (extended(from)?, extended(to)?);
        given.keys().filter(|name| !wanted.contains_key(*name)).try_for_each(|name| to.remove_xattr(name))?;
        let mut lacking = wanted.iter().filter(|&(name, value)| given.get(name) != Some(value));
        lacking.try_for_each(|(name, value)| to.set_xattr(name, value))
    }

    fn extended(file: &File) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
        let names = match file.list_xattr() {
            Err(error)
                if error.kind() == io::ErrorKind::Unsupported
                    || error.raw_os_error() == Some(libc::ENOTSUP) =>
            {
                return Ok(BTreeMap::new());
            }
            names => names?,
        };
        let kept = names.filter(|name| !OF_THE_CONTENT.iter().any(|other| name == other));
        kept.filter_map(|name| file.get_xattr(&name).map(|value| Some((name, value?))).transpose()).collect()
    }

    /// The flags of `chattr`.
    #[cfg(target_os = "linux")]
    fn copy_particular(from: &File, to: &File) -> io::Result<()> {
        use rustix::fs::{IFlags, ioctl_getflags, ioctl_setflags};
        let (Ok(wanted), Ok(given)) = (ioctl_getflags(from), ioctl_getflags(to)) else { return Ok(()) };
        // With these the rename fails anyway, and the draft could not be removed.
        let binding = IFlags::APPEND | IFlags::IMMUTABLE;
        let named = IFlags::all().iter_names().map(|(_, flag)| flag).collect::<IFlags>().difference(binding);
        let flags = given.difference(named).union(wanted.intersection(named));
        if flags == given { Ok(()) } else { Ok(ioctl_setflags(to, flags)?) }
    }

    /// The ACL, and the flags of `chflags`.
    #[cfg(target_os = "macos")]
    #[allow(unsafe_code, reason = "these calls have no safe wrapper")]
    fn copy_particular(from: &File, to: &File) -> io::Result<()> {
        use std::os::{fd::AsRawFd, macos::fs::MetadataExt};
        let flags = from.metadata()?.st_flags() & (libc::UF_HIDDEN | libc::UF_NODUMP);
        // SAFETY: both descriptors are open for the length of the calls, and the state may be null.
        let has_failed = unsafe {
            libc::fcopyfile(from.as_raw_fd(), to.as_raw_fd(), std::ptr::null_mut(), libc::COPYFILE_ACL) < 0
                || flags != 0 && libc::fchflags(to.as_raw_fd(), flags) < 0
        };
        if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    fn copy_particular(_from: &File, _to: &File) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
