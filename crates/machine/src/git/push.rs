//! Pushes one commit to one branch at one address, never by force.

use std::{collections::BTreeMap, ffi::OsStr, path::Path};

use bstr::ByteSlice;
use longarm_protocol::{Code, Error, Result, budget};

use super::{
    Commit, Remote, Repository, Step, branch_ref,
    call::Call,
    config::NOWHERE,
    fields, secrets,
    stranger::{REMOTE, Stranger},
};
use crate::environment;

/// What each of the two lists for a person may weigh.
const SHOWN: usize = 40_000;

impl Repository {
    /// For a person to judge: each commit that the remote lacks by our own record, and each file that one of them touches.
    pub async fn outgoing(&self, commit: &Commit, remote: &Remote) -> Result<String> {
        let known = String::from_iter(remote.record().tips.values().map(|tip| format!("^{tip}\n")));
        let stranger = self.stranger().await?;
        let log = |args: &[&str]| {
            let log = stranger
                .call_with(environment::without_secrets(), ["log", "-z", "--ignore-missing", "--stdin"]);
            log.args(args).input(format!("{}\n{known}", commit.id)).bytes()
        };
        let (commits, changes) = tokio::try_join!(
            log(&["--format=%h %an: %s"]),
            log(&["--format=", "--name-status", "--no-renames", "-c"])
        )?;
        let commits =
            Vec::from_iter(fields(&commits).map(|line| line.to_str_lossy().escape_debug().to_string()));

        // A file that a later commit deletes leaves all the same.
        let (mut files, mut changes) = (BTreeMap::<_, String>::new(), fields(&changes));
        while let Some((kind, name)) = changes.next().zip(changes.next()) {
            let name = name.to_str_lossy();
            let kinds = files.entry((!secrets::looks_secret_by_name(Path::new(&*name)), name)).or_default();
            kinds.extend(kind.trim().first().map(|&kind| kind as char).filter(|kind| !kinds.contains(*kind)));
        }
        let line = |((is_plain, name), kinds): (&(bool, std::borrow::Cow<str>), &String)| {
            format!(
                "{kinds} {}{}",
                name.escape_debug(),
                if *is_plain { "" } else { "   (looks like a secret)" }
            )
        };
        Ok(format!(
            "The branch will point to {}.\n\nCommits that leave ({}):\n{}\n\nFiles in them ({}):\n{}",
            commit.id,
            commits.len(),
            budget::fitted(commits.clone(), SHOWN / 2).join("\n"),
            files.len(),
            budget::fitted(files.iter().map(line), SHOWN).join("\n")
        ))
    }

    /// Refuses a push that the remote would, by our record of it.
    pub async fn check_ahead(&self, commit: &Commit, remote: &Remote) -> Result<()> {
        match remote.recorded_tip(&commit.branch) {
            Some(tip) if !self.is_ancestor(&tip, &commit.id).await? => {
                Err(rejected(commit, remote, "it has commits that this branch lacks", ""))
            }
            _ => Ok(()),
        }
    }

    pub fn hook_before_push(&self, commit: &Commit, remote: &Remote) -> Option<Step> {
        self.hook(
            "pre-push",
            &[OsStr::new(&remote.name), remote.address().as_ref()],
            &self.update(commit, remote),
        )
    }

    /// Returns what the server said, such as where to open a pull request.
    pub async fn push(&self, commit: &Commit, remote: &Remote) -> Result<String> {
        self.upload_lfs(remote, &self.update(commit, remote)).await?;
        let stranger = self.stranger().await?;
        let mut push =
            self.towards(&stranger, remote, &["push", "--porcelain", "--no-verify", "--no-follow-tags"]);
        let is_writable =
            |path: &&Path| path.starts_with(&self.git.allowed) || path.starts_with(self.folder.root());
        if self.git.sandbox.is_none() && remote.local.as_deref().filter(is_writable).is_some() {
            push = push.args([format!(
                "--receive-pack=git -c core.hooksPath={NOWHERE} -c core.alternateRefsCommand=true \
                 -c receive.denyCurrentBranch=refuse -c receive.autogc=false receive-pack"
            )]);
        }
        let output = push
            .args(["--", REMOTE, &format!("{}:{}", commit.id, branch_ref(&commit.branch))])
            .output()
            .await?;
        let (said, stdout) = (Remote::said(&output), output.stdout.to_str_lossy());
        if let Some(reason) =
            stdout.lines().find(|line| line.starts_with('!')).and_then(|it| it.rsplit('\t').next())
        {
            return Err(rejected(commit, remote, reason, &said));
        }
        if output.code != 0 {
            return Err(remote.failure("The push to", &output));
        }
        // These are only caches of the remote's state, which the next fetch corrects.
        let _ = remote.edit_record(|record| _ = record.tips.insert(commit.branch.clone(), commit.id.clone()));
        let tracking = format!("refs/remotes/{}/{}", remote.name, commit.branch);
        let _ = self.writing(["update-ref", "-m", "update by push", &tracking, &commit.id]).output().await;
        Ok(said)
    }

    /// Has a branch follow its namesake on the remote, unless it follows something already.
    pub async fn set_upstream(&self, branch: &str, remote: &str) -> Result<()> {
        if self.upstream_of(branch).is_none() {
            for (key, value) in [("remote", remote), ("merge", &branch_ref(branch))] {
                self.unconfined(["config", "--local", &format!("branch.{branch}.{key}"), value])
                    .bytes()
                    .await?;
            }
        }
        Ok(())
    }

    /// A remote on this computer is a repository too, whose hooks would run here.
    pub(super) fn towards(&self, stranger: &Stranger, remote: &Remote, args: &[&str]) -> Call {
        match &remote.local {
            Some(path) if self.git.sandbox.is_some() => {
                let call = remote.prepare(stranger.call_with(environment::without_secrets(), args));
                self.confine(call, true).may_write(stranger.path()).may_write(path)
            }
            _ => stranger.reaching(remote, args),
        }
    }

    /// The line that a pre-push hook reads.
    fn update(&self, commit: &Commit, remote: &Remote) -> String {
        let theirs = remote.recorded_tip(&commit.branch).unwrap_or_else(|| self.no_commit());
        format!("{0} {1} {0} {theirs}\n", branch_ref(&commit.branch), commit.id)
    }
}

fn rejected(commit: &Commit, remote: &Remote, reason: &str, said: &str) -> Error {
    Code::Conflict.because(format!(
        "{} rejected the push of {}: {reason}. Longarm never forces. If the remote has moved on, call git_sync and publish \
         again; otherwise publish to a new branch.\n{said}",
        remote.name, commit.branch
    ))
}
