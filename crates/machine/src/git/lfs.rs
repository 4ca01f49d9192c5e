//! Git LFS's files. Its hooks and filters would send and fetch them from inside the sandbox, which has no logins.

use std::path::PathBuf;

use bstr::ByteSlice;
use longarm_protocol::{Result, refuse};

use super::{
    Remote, Repository,
    stranger::{REMOTE, Stranger},
};
use crate::{environment::find_program, folder::open_regular};

impl Repository {
    pub(super) fn lfs_folder(&self) -> PathBuf {
        self.layout.common.join(self.config.get("lfs.storage").unwrap_or("lfs"))
    }

    pub(super) fn uses_lfs(&self) -> bool {
        let is_named = || {
            let top = cap_std::fs::Dir::open_ambient_dir(self.top(), cap_std::ambient_authority())?;
            std::io::read_to_string(std::io::Read::take(
                open_regular(&top, ".gitattributes".as_ref())?.0,
                1 << 20,
            ))
        };
        self.has_lfs_objects()
            || self.config.get("filter.lfs.clean").is_some()
                && is_named().is_ok_and(|text| text.contains("filter=lfs"))
    }

    pub(super) fn has_lfs_objects(&self) -> bool {
        self.lfs_folder().join("objects").read_dir().is_ok_and(|mut objects| objects.next().is_some())
    }

    /// Has the remote follow a commit's `.lfsconfig`, unless git's own config says where its LFS files are.
    pub async fn with_lfs_address(&self, mut remote: Remote, commit: &str) -> Result<Remote> {
        if self.uses_lfs()
            && !remote.settings.iter().any(|(key, _)| key == "lfs.url" || key.ends_with(".lfsurl"))
        {
            let file = format!("{commit}:.lfsconfig");
            let keys = format!(r"^(lfs\.url|remote\.{}\.lfsurl)$", remote.name);
            let found = self
                .reading(["config", "--no-includes", "--blob", &file, "--get-regexp", &keys])
                .output()
                .await?
                .stdout;
            remote.lfs_address = found
                .lines()
                .next_back()
                .and_then(|line| Some(line.to_str().ok()?.split_once(' ')?.1.to_owned()));
        }
        if remote
            .lfs_address
            .as_ref()
            .is_some_and(|it| it.starts_with(['/', '.', '-']) || it.starts_with("file:"))
        {
            refuse!(
                NotAllowed,
                ".lfsconfig names a folder of the computer. If that is meant, the user can set lfs.url in git's config."
            );
        }
        Ok(remote)
    }

    pub(super) async fn download_lfs(&self, remote: &Remote, commit: &str) -> Result<()> {
        // A sandbox can write a commit's `.lfsconfig`, and so only one that the remote has is believed.
        let tips = remote.record().tips;
        let theirs = tips.values().find(|tip| *tip == commit).or(tips.get("main")).or(tips.get("master"));
        let remote = match theirs {
            Some(theirs) => self.with_lfs_address(remote.clone(), theirs).await?,
            None => remote.clone(),
        };
        let stranger = self.stranger_with_lfs().await?;
        let fetch = stranger.reaching(&remote, ["lfs", "fetch", REMOTE, commit]).without_git_dir();
        remote.check("The fetch of LFS files from", fetch.output().await?).map(drop)
    }

    /// `update` is the line that a pre-push hook reads.
    pub(super) async fn upload_lfs(&self, remote: &Remote, update: &str) -> Result<()> {
        if !self.has_lfs_objects() {
            return Ok(());
        }
        let (stranger, tips) = (self.stranger_with_lfs().await?, remote.record().tips);
        stranger.set_refs(tips.iter().map(|(branch, id)| (format!("refs/remotes/{REMOTE}/{branch}"), id)))?;
        let upload = self.towards(&stranger, remote, &["lfs", "pre-push", REMOTE, &remote.address]);
        let upload = upload.without_git_dir().may_write(&self.lfs_folder()).input(update);
        remote.check("The upload of LFS files to", upload.output().await?).map(drop)
    }

    /// No variable may name the store or the repository, since Git LFS would take it for a local remote's as well.
    async fn stranger_with_lfs(&self) -> Result<Stranger<'_>> {
        if find_program("git-lfs").is_none() {
            refuse!(
                Unavailable,
                "The repository has Git LFS files, and git-lfs is not on the daemon's PATH. The user must install it."
            );
        }
        let stranger = self.stranger().await?;
        stranger.call(["config", "lfs.storage"]).args([self.lfs_folder()]).bytes().await.map(|_| stranger)
    }
}
