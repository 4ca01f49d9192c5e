//! PostgreSQL refuses to run as root, so under root it runs as somebody else.

use std::{
    fs, io,
    os::unix::{
        fs::{MetadataExt, lchown},
        process::CommandExt,
    },
    path::Path,
    process::{Command, Stdio},
};

use anyhow::Context;

const NOBODY: (u32, u32) = (65534, 65534);

#[derive(Clone, Copy)]
pub struct User {
    /// User and group, unless they are our own.
    ids: Option<(u32, u32)>,
}

impl User {
    /// Chooses the user that runs the server, and makes `folder` theirs.
    pub fn take_over(folder: &Path) -> anyhow::Result<Self> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self { ids: None });
        }
        let owner = folder.metadata()?;
        if owner.uid() != 0 {
            return Ok(Self { ids: Some((owner.uid(), owner.gid())) });
        }
        let ids = postgres_account().unwrap_or(NOBODY);
        give_away(folder, ids).with_context(|| {
            format!(
                "cannot hand {} to an unprivileged user: run longarm as an ordinary user",
                folder.display()
            )
        })?;
        Ok(Self { ids: Some(ids) })
    }

    pub fn is_another(self) -> bool {
        self.ids.is_some()
    }

    /// A command that runs as this user, without our secrets, locale or `PG*` settings, and out of reach of Ctrl-C.
    pub fn command(self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("LC_ALL", "C").current_dir("/").stdin(Stdio::null()).process_group(0);
        command.envs(
            ["PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        if let Some((uid, gid)) = self.ids {
            command.uid(uid).gid(gid);
        }
        command
    }
}

fn postgres_account() -> Option<(u32, u32)> {
    let accounts = fs::read_to_string("/etc/passwd").ok()?;
    let mut fields = accounts.lines().find(|line| line.starts_with("postgres:"))?.split(':').skip(2);
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}

/// Changes the folder itself last, so that an interrupted handover is done again.
fn give_away(path: &Path, (uid, gid): (u32, u32)) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        for entry in fs::read_dir(path)? {
            give_away(&entry?.path(), (uid, gid))?;
        }
    }
    lchown(path, Some(uid), Some(gid))
}
