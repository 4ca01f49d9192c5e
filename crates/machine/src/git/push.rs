//! Pushes one commit to one branch at one address, never by force.

use std::path::PathBuf;

use longarm_protocol::{Result, budget, refuse};

use super::{Commit, Repository, branch_ref, config::NOWHERE, is_top};
use crate::{environment, folder::real_path};

/// Where a push would go. It has no `Debug`, since an address can hold a token.
pub struct Remote {
    pub name: String,
    address: String,
    /// Its real path, if it is on this computer.
    local: Option<PathBuf>,
}

impl Remote {
    /// The address, without any login that it holds.
    pub fn address(&self) -> String {
        self.without_login(&self.address)
    }

    fn without_login(&self, text: &str) -> String {
        let host = self.address.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        match host.and_then(|host| host.rsplit_once('@')) {
            Some((login, _)) => text.replace(&format!("{login}@"), ""),
            None => text.to_owned(),
        }
    }
}

impl Repository {
    /// The remote to which git would push `branch`.
    pub fn remote_for(&self, branch: &str) -> Result<Remote> {
        let config = &self.config;
        let choices = [
            format!("branch.{branch}.pushremote"),
            "remote.pushdefault".into(),
            format!("branch.{branch}.remote"),
        ];
        let known: Vec<_> = config.names("remote.", ".url").collect();
        let only = known.first().copied().filter(|_| known.len() == 1);
        let chosen =
            choices.iter().filter_map(|key| config.get(key)).chain(["origin"]).chain(only).find_map(|name| {
                let url = |key| config.get(&format!("remote.{name}.{key}"));
                Some((name, url("pushurl").or_else(|| url("url"))?))
            });
        let Some((name, address)) = chosen else {
            refuse!(
                InvalidArgument,
                "The repository has no remote to push to. Leave out `push`, or have the user run `git remote add \
                 origin URL`."
            );
        };
        // Its files go up in a hook, without which the remote would get pointers to nothing.
        if self.layout.common.join("lfs/objects").read_dir().is_ok_and(|mut objects| objects.next().is_some())
        {
            refuse!(
                NotAllowed,
                "The repository uses Git LFS. Leave out `push`, and run `git push` through shell_run."
            );
        }
        let mut remote = Remote { name: name.to_owned(), address: address.to_owned(), local: None };
        let path = address.strip_prefix("file://").unwrap_or(address);
        if path.split('/').next().is_some_and(|start| !start.contains(':'))
            || PathBuf::from(path).is_absolute()
        {
            let main_top =
                self.layout.common.parent().filter(|_| self.layout.is_linked()).unwrap_or(self.top());
            let is_repository = |real: &PathBuf| is_top(real) || real.join("HEAD").is_file();
            let Some(real) = real_path(&main_top.join(path)).ok().filter(is_repository) else {
                refuse!(
                    NotFound,
                    "The remote {name} is at {path}, which is no repository. Correct its address."
                );
            };
            remote.address = real.to_string_lossy().into_owned();
            remote.local = Some(real);
        }
        Ok(remote)
    }

    /// For a person to judge: the commits that the remote is not known to have, with their files.
    pub async fn outgoing(&self, commit: &Commit, remote: &Remote) -> Result<String> {
        const SHOWN: usize = 32 * 1024;
        let known = format!("--remotes={}", remote.name);
        let log = self.reading([
            "log",
            "--no-show-signature",
            "--format=%n%H %an%n%s",
            "--name-status",
            "--no-renames",
        ]);
        let log = log.args([&commit.id, "--not", &known, "--"]).start_of(SHOWN as u64).await?;
        let rest = if log.len() == SHOWN { "…\n(more, not shown)" } else { "" };
        let log = String::from_utf8_lossy(&log);
        Ok(format!("The branch will point to {}. New to the remote:\n{log}{rest}", commit.id))
    }

    /// Returns what the server said, such as where to open a pull request.
    pub async fn push(&self, commit: &Commit, remote: &Remote) -> Result<String> {
        let stranger = self.stranger().await?;
        let push = ["push", "--porcelain", "--no-verify", "--no-follow-tags"];
        // A remote on this computer is a repository too, whose hooks would run here.
        let call = match &remote.local {
            Some(path) if self.git.sandbox.is_some() => {
                let call = stranger.call_with(environment::without_secrets(), push);
                self.confine(call, true).may_write(stranger.path()).may_write(path)
            }
            Some(path) if path.starts_with(&self.git.allowed) || path.starts_with(self.folder.root()) => {
                stranger.call(push).args([format!(
                    "--receive-pack=git -c core.hooksPath={NOWHERE} -c core.alternateRefsCommand=true \
                     -c receive.denyCurrentBranch=refuse -c receive.autogc=false receive-pack"
                )])
            }
            _ => stranger.call(push),
        };
        let protocols = if remote.local.is_some() { "file" } else { "https:http:ssh:git" };
        let refspec = format!("{}:{}", commit.id, branch_ref(&commit.branch));
        let output = call
            .env("GIT_ALLOW_PROTOCOL", protocols)
            .args(["--", &remote.address, &refspec])
            .output()
            .await?;

        let stderr = remote.without_login(&output.stderr);
        let said: Vec<_> =
            stderr.lines().map(str::trim_end).filter(|line| !line.starts_with("hint:")).collect();
        let said = budget::tail(&said.join("\n"), 3_000).to_owned();
        let (name, branch) = (&remote.name, &commit.branch);
        let stdout = String::from_utf8_lossy(&output.stdout);
        if let Some(reason) =
            stdout.lines().find(|line| line.starts_with('!')).and_then(|it| it.rsplit('\t').next())
        {
            refuse!(
                Conflict,
                "{name} rejected the push of {branch}: {reason}. Longarm never forces. Publish to a new branch, or \
                 commit without `push` and merge the remote's commits first.\n{said}"
            );
        }
        if output.code != 0 {
            refuse!(
                Unavailable,
                "The push to {name} failed. Check the device's git login and network.\n{said}"
            );
        }
        // Only a cache of the remote's state, which the next fetch corrects.
        let _ =
            self.writing(["update-ref", &format!("refs/remotes/{name}/{branch}"), &commit.id]).output().await;
        Ok(said)
    }
}
