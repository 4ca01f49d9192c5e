//! Where a branch is fetched from and pushed to, and our own record of what is there.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use longarm_protocol::{Code, Error, Result, budget, refuse};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use super::{
    Repository,
    call::{Call, Output},
    config::{Entry, Settings},
    is_top,
    stranger::REMOTE,
};
use crate::{
    environment::{listed, without_logins},
    folder::{explain, real_path},
};

/// The repository's own settings that say how to reach a server, and those among them that name a program.
const TRANSPORT: &str = "credential.* http.* lfs.* ssh.variant core.sshcommand core.askpass core.gitproxy";
const PROGRAMS: &str = "helper sshcommand askpass gitproxy path cookiefile standalonetransferagent";

const STOCK_HELPERS: [&str; 8] =
    ["", "store", "cache", "manager", "manager-core", "osxkeychain", "libsecret", "wincred"];

/// It has no `Debug`, since an address can hold a token.
#[derive(Clone)]
pub struct Remote {
    pub name: String,
    pub(super) address: String,
    /// As the config spells it, before any rewriting.
    spelt: String,
    /// Its real path, if it is on this computer.
    pub(super) local: Option<PathBuf>,
    pub(super) settings: Settings,
    /// What those settings run, in words.
    pub programs: Vec<String>,
    /// Where a file of the repository's says that its LFS objects are.
    pub(super) lfs_address: Option<String>,
    record: PathBuf,
}

/// Kept in Longarm's state, where no sandbox can move a branch.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    /// Each branch's commit, as we last saw it there.
    pub tips: BTreeMap<String, String>,
    /// Each repository and way of reaching the remote that a person has approved.
    approved: BTreeSet<(PathBuf, String)>,
}

impl Remote {
    /// The address, without any login that it holds.
    pub fn address(&self) -> String {
        without_logins(&self.address)
    }

    /// Those by which a hosting service might know it.
    pub fn addresses(&self) -> Vec<String> {
        let mut all = vec![self.address(), without_logins(&self.spelt)];
        all.dedup();
        all
    }

    /// All that a person approves when they let it be reached.
    pub fn in_words(&self) -> String {
        let lfs =
            self.lfs_address.iter().map(|address| format!(", with LFS files at {}", without_logins(address)));
        [self.way()].into_iter().chain(lfs).collect()
    }

    fn way(&self) -> String {
        [self.address()]
            .into_iter()
            .chain(self.programs.iter().map(|program| format!(", through {program}")))
            .collect()
    }

    pub(super) fn prepare(&self, call: Call) -> Call {
        let protocols = if self.local.is_some() { "file" } else { "https:http:ssh:git" };
        (call.env("GIT_ALLOW_PROTOCOL", protocols).settings(self.settings.clone()))
            .settings([(format!("remote.{REMOTE}.url"), &self.address)])
            .settings(self.lfs_address.iter().map(|address| ("lfs.url", address)))
    }

    /// What git and the server said, for a caller.
    pub(super) fn said(output: &Output) -> String {
        let stderr = without_logins(&output.stderr);
        let said: Vec<_> =
            stderr.lines().map(str::trim_end).filter(|line| !line.starts_with("hint:")).collect();
        budget::tail(&said.join("\n"), 3_000).to_owned()
    }

    /// `what` ends with a word such as "from" or "to".
    pub(super) fn check(&self, what: &str, output: Output) -> Result<Output> {
        if output.code == 0 { Ok(output) } else { Err(self.failure(what, &output)) }
    }

    pub(super) fn failure(&self, what: &str, output: &Output) -> Error {
        let (name, said) = (&self.name, Self::said(output));
        Code::Unavailable
            .because(format!("{what} {name} failed. Check the device's git login and network.\n{said}"))
    }

    pub fn has_refused_login(failure: &Error) -> bool {
        ["Authentication failed", "could not read Username"].iter().any(|sign| failure.message.contains(sign))
    }

    /// The branch's commit, as we last saw it there.
    pub fn recorded_tip(&self, branch: &str) -> Option<String> {
        self.record().tips.remove(branch)
    }

    pub(super) fn record(&self) -> Record {
        fs::read(&self.record).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    pub(super) fn edit_record(&self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let (mut record, folder) = (self.record(), self.record.with_file_name(""));
        change(&mut record);
        let store = || {
            fs::create_dir_all(&folder)?;
            let draft = tempfile::NamedTempFile::new_in(&folder)?;
            fs::write(draft.path(), serde_json::to_vec(&record)?)?;
            std::io::Result::Ok(draft.persist(&self.record).map(drop)?)
        };
        store().map_err(|error| explain(&self.record, &error))
    }
}

impl Repository {
    /// The one to which git would push `branch`.
    pub async fn push_remote(&self, branch: &str) -> Result<Remote> {
        let keys = [
            format!("branch.{branch}.pushremote"),
            "remote.pushdefault".into(),
            format!("branch.{branch}.remote"),
        ];
        let Some(name) = self.choose_remote(&keys) else {
            refuse!(
                InvalidArgument,
                "The repository has no remote to push to. Leave out `push`, or have the user run `git remote add origin URL`."
            );
        };
        self.remote(name, true).await
    }

    /// The one from which git would fetch for `branch`.
    pub async fn fetch_remote(&self, branch: &str) -> Result<Option<Remote>> {
        match self.choose_remote(&[format!("branch.{branch}.remote")]) {
            Some(name) => self.remote(name, false).await.map(Some),
            None => Ok(None),
        }
    }

    /// The one that a fork was made from, by the usual name.
    pub async fn upstream_remote(&self) -> Result<Option<Remote>> {
        match self.config.get("remote.upstream.url") {
            Some(_) => self.remote("upstream", false).await.map(Some),
            None => Ok(None),
        }
    }

    /// The one that is checked out, unless there is no remote that could have it.
    pub async fn branch_with_remote(&self) -> Result<Option<String>> {
        if self.config.names("remote.", ".url").next().is_some() { self.branch().await } else { Ok(None) }
    }

    /// The branch of its remote's, or of this repository's, that `branch` follows.
    pub fn upstream_of(&self, branch: &str) -> Option<&str> {
        self.config.get(&format!("branch.{branch}.merge"))?.strip_prefix("refs/heads/")
    }

    pub fn follows_a_local_branch(&self, branch: &str) -> bool {
        self.config.get(&format!("branch.{branch}.remote")) == Some(".")
    }

    /// The remote's main branch, as far as that is known here.
    pub async fn default_branch(&self, remote: Option<&str>) -> Result<Option<String>> {
        let place = remote.map_or("refs/heads/".into(), |remote| format!("refs/remotes/{remote}/"));
        if let Some(known) = self.branch_behind(&format!("{place}HEAD"), &place).await? {
            return Ok(Some(known));
        }
        for name in ["main", "master"].into_iter().chain(self.config.get("init.defaultbranch")) {
            if self.resolve(&format!("{place}{name}")).await?.is_some() {
                return Ok(Some(name.into()));
            }
        }
        Ok(None)
    }

    /// Whether a person has approved reaching the remote in just this way.
    pub fn is_approved(&self, remote: &Remote) -> bool {
        remote.record().approved.contains(&(self.layout.common.clone(), remote.way()))
    }

    pub fn note_approved(&self, remote: &Remote) -> Result<()> {
        remote.edit_record(|record| _ = record.approved.insert((self.layout.common.clone(), remote.way())))
    }

    /// The user's name and password for a web address, from their credential helper.
    pub async fn login_for(&self, remote: &Remote, address: &str) -> Option<(String, String)> {
        let stranger = self.stranger().await.ok()?;
        // One that stands in the remote's own address is found there.
        let is_own = without_logins(&remote.address)
            .starts_with(address.split_inclusive('/').take(3).collect::<String>().as_str());
        let asked = format!("url={}\n\n", if is_own { &remote.address } else { address });
        let answer = stranger.reaching(remote, ["credential", "fill"]).input(asked).text().await.ok()?;
        let field = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
        field("username=").zip(field("password="))
    }

    fn choose_remote(&self, keys: &[String]) -> Option<&str> {
        let known = BTreeSet::from_iter(self.config.names("remote.", ".url"));
        let only = known.first().copied().filter(|_| known.len() == 1);
        keys.iter()
            .filter_map(|key| self.config.get(key))
            .chain(["origin"])
            .chain(only)
            .find(|name| known.contains(name))
    }

    async fn remote(&self, name: &str, is_for_push: bool) -> Result<Remote> {
        let get = self
            .unconfined(["remote", "get-url"])
            .args(["--push", "--all"].into_iter().filter(|_| is_for_push));
        let mut address = get.args(["--", name]).text().await?;
        if address.contains('\n') {
            refuse!(
                InvalidArgument,
                "{name} has several addresses to push to. Run `git push` through shell_run, unsandboxed."
            );
        }
        let path = address.strip_prefix("file://").unwrap_or(&address);
        let is_local = path.split('/').next().is_some_and(|start| !start.contains(':'))
            || PathBuf::from(path).is_absolute();
        let local = is_local.then(|| self.local_remote(name, path)).transpose()?;
        local.iter().for_each(|real| address = real.to_string_lossy().into_owned());

        let own = format!("remote.{name}.");
        let renamed = |key: &str| {
            key.strip_prefix(&own)
                .filter(|it| listed("lfsurl lfspushurl proxy promisor partialclonefilter", it))
                .map(|it| format!("remote.{REMOTE}.{it}"))
        };
        let (mut settings, mut programs) = (Settings::new(), Vec::new());
        for Entry { key, value, .. } in self.config.of_repository() {
            let Some(key) = renamed(key).or_else(|| listed(TRANSPORT, key).then(|| key.clone())) else {
                continue;
            };
            let is_stock = key.ends_with(".helper") && STOCK_HELPERS.contains(&&**value);
            if listed(PROGRAMS, key.rsplit('.').next().unwrap_or_default()) && !is_stock
                || key.starts_with("lfs.extension.")
            {
                programs.push(format!("{key} = {}", without_logins(value)));
            }
            settings.extend((key != "lfs.storage").then(|| (key, value.clone())));
        }
        let record =
            format!("device/remotes/{:032x}.json", XxHash3_128::oneshot(without_logins(&address).as_bytes()));
        let (spelt, record) =
            (self.config.get(&format!("{own}url")).unwrap_or_default().into(), self.git.state.join(record));
        Ok(Remote { name: name.into(), address, spelt, local, settings, programs, lfs_address: None, record })
    }

    fn local_remote(&self, name: &str, path: &str) -> Result<PathBuf> {
        let main_top = self.layout.common.parent().filter(|_| self.layout.is_linked()).unwrap_or(self.top());
        let is_repository = |real: &PathBuf| is_top(real) || real.join("HEAD").is_file();
        real_path(&main_top.join(path)).ok().filter(is_repository).ok_or_else(|| {
            Code::NotFound.because(format!(
                "The remote {name} is at {path}, which is no repository. Correct its address."
            ))
        })
    }
}
