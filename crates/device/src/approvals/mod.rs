//! What a person has allowed for always. It is a file of its own, so the owner can change it at any time.
//! Every call here blocks.

mod sentences;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
};

use anyhow::{Context, ensure};
use longarm_protocol::{Permission, Registry};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::home::Home;

const FILE: &str = "approvals.json";

/// Format 1 has no number: it is [`ByWorkspace`] of sentences. Format 2 has no projects.
const FORMAT: u64 = 3;

/// By the workspace's path. The empty path is for tools that have no workspace.
pub type ByWorkspace<T> = BTreeMap<String, BTreeSet<T>>;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Approvals {
    allowed: ByWorkspace<Permission>,
    /// By the project's path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    allowed_in_projects: ByWorkspace<Permission>,
    /// Sentences of format 1 that stand for no permission. They allow nothing, and are listed until forgotten.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    not_understood: ByWorkspace<String>,
}

/// Where a question is asked.
pub(crate) struct Place {
    pub workspace: String,
    pub project: String,
}

impl Place {
    /// The folder in which "always" would hold.
    pub fn of(&self, permission: Option<&Permission>) -> &str {
        if permission.is_some_and(Permission::holds_for_project) { &self.project } else { &self.workspace }
    }
}

#[derive(Serialize)]
struct Versioned<'a> {
    format: u64,
    #[serde(flatten)]
    approvals: &'a Approvals,
}

impl Approvals {
    pub fn load(home: &Home) -> anyhow::Result<Self> {
        read(home).map(|(approvals, _)| approvals)
    }

    /// Changes the stored approvals. Two changes at once lose neither.
    pub fn edit<T>(home: &Home, change: impl FnOnce(&mut Self) -> T) -> anyhow::Result<T> {
        let lock = home.lock_file("approvals.lock")?;
        lock.lock()?;
        let mut approvals = Self::load(home)?;
        let outcome = change(&mut approvals);
        home.replace(
            FILE,
            &serde_json::to_vec_pretty(&Versioned { format: FORMAT, approvals: &approvals })?,
        )?;
        Ok(outcome)
    }

    pub(crate) fn allows(&self, place: &Place, permission: &Permission) -> bool {
        self.at(place).any(|allowed| allowed.contains(permission))
    }

    pub(crate) fn hosts(&self, place: &Place) -> Vec<String> {
        let hosts_of = |permission: &Permission| match permission {
            Permission::Host { host } => vec![host.clone()],
            Permission::Registry { name } => {
                Registry::named(name).into_iter().flat_map(|it| it.hosts).map(|&host| host.into()).collect()
            }
            _ => Vec::new(),
        };
        self.at(place).flatten().flat_map(hosts_of).collect()
    }

    fn at(&self, place: &Place) -> impl Iterator<Item = &BTreeSet<Permission>> {
        [self.allowed.get(&place.workspace), self.allowed_in_projects.get(&place.project)]
            .into_iter()
            .flatten()
    }

    pub(crate) fn allow(&mut self, place: &Place, permission: Permission) {
        let saved =
            if permission.holds_for_project() { &mut self.allowed_in_projects } else { &mut self.allowed };
        saved.entry(place.of(Some(&permission)).to_owned()).or_default().insert(permission);
    }

    pub fn in_words(&self) -> ByWorkspace<String> {
        let mut words = ByWorkspace::new();
        for (saved, reach) in [(&self.allowed, ""), (&self.allowed_in_projects, ", in the whole project")] {
            for (folder, allowed) in saved {
                words
                    .entry(folder.clone())
                    .or_default()
                    .extend(allowed.iter().map(|it| format!("{it}{reach}")));
            }
        }
        for (workspace, sentences) in &self.not_understood {
            let marked =
                sentences.iter().map(|sentence| format!("{sentence} (not understood, so it allows nothing)"));
            words.entry(workspace.clone()).or_default().extend(marked);
        }
        words
    }

    /// Forgets those whose workspace or words hold `text`, and gives the words.
    pub fn forget(&mut self, text: &str) -> Vec<String> {
        [
            forget(&mut self.allowed, text),
            forget(&mut self.allowed_in_projects, text),
            forget(&mut self.not_understood, text),
        ]
        .concat()
    }

    fn from_sentences(saved: ByWorkspace<String>) -> Self {
        let mut approvals = Self::default();
        for (workspace, saved) in saved {
            for sentence in saved {
                let permissions = sentences::readings(&sentence);
                if permissions.is_empty() {
                    approvals.not_understood.entry(workspace.clone()).or_default().insert(sentence);
                } else {
                    approvals.allowed.entry(workspace.clone()).or_default().extend(permissions);
                }
            }
        }
        approvals
    }
}

fn forget<T: Ord + ToString>(saved: &mut ByWorkspace<T>, text: &str) -> Vec<String> {
    let mut forgotten = Vec::new();
    saved.retain(|workspace, entries| {
        let matching =
            entries.extract_if(.., |entry| workspace.contains(text) || entry.to_string().contains(text));
        forgotten.extend(matching.map(|entry| entry.to_string()).collect::<BTreeSet<_>>());
        !entries.is_empty()
    });
    forgotten
}

/// Rewrites a file of an earlier format.
pub(crate) fn migrate(home: &Home) -> anyhow::Result<()> {
    if read(home)?.1 < FORMAT {
        let count: usize = Approvals::edit(home, |all| all.not_understood.values().map(BTreeSet::len).sum())?;
        if count > 0 {
            tracing::warn!(
                count,
                "some saved approvals are not understood; see `longarm device approvals list`"
            );
        }
    }
    Ok(())
}

/// The approvals, and the format in which they are stored.
fn read(home: &Home) -> anyhow::Result<(Approvals, u64)> {
    let path = home.device(FILE);
    let read = || {
        let saved: Value = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok((Approvals::default(), FORMAT));
            }
            json => serde_json::from_slice(&json?)?,
        };
        let Some(format) = saved["format"].as_u64() else {
            return Ok((Approvals::from_sentences(serde_json::from_value(saved)?), 1));
        };
        ensure!(format <= FORMAT, "it was written by a newer Longarm");
        Ok((serde_json::from_value(saved)?, format))
    };
    read().with_context(|| format!("cannot read {}; mend or delete it", path.display()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn home_with(saved: &Value) -> (tempfile::TempDir, Home) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::open(folder.path()).unwrap();
        fs::write(home.device(FILE), saved.to_string()).unwrap();
        (folder, home)
    }

    fn stored(home: &Home) -> Value {
        serde_json::from_slice(&fs::read(home.device(FILE)).unwrap()).unwrap()
    }

    #[test]
    fn sentences_become_permissions_of_their_one_workspace_and_none_is_lost() {
        let (_folder, home) =
            home_with(&json!({ "/shop": ["the host a.test", "the moon"], "/blog": ["the host b.test"] }));
        let before = Approvals::load(&home).unwrap();
        migrate(&home).unwrap();
        let expected = json!({
            "format": 3,
            "allowed": { "/shop": [{ "host": { "host": "a.test" } }], "/blog": [{ "host": { "host": "b.test" } }] },
            "not_understood": { "/shop": ["the moon"] },
        });
        assert_eq!(stored(&home), expected);

        let mut after = Approvals::load(&home).unwrap();
        assert_eq!(after, before);
        let host = Permission::Host { host: "a.test".into() };
        assert_eq!(
            ["/shop", "/shop/src", "/blog", ""]
                .map(|path| after.allows(&Place { workspace: path.into(), project: "/shop".into() }, &host)),
            [true, false, false, false]
        );
        assert_eq!(after.in_words()["/shop"].len(), 2);
        assert_eq!(after.forget("shop"), ["the host a.test", "the moon"]);
        assert_eq!(Vec::from_iter(after.in_words().into_keys()), ["/blog"]);
    }

    #[test]
    fn a_newer_format_is_left_as_it_is() {
        let newer = json!({ "format": FORMAT + 1, "allowed": {} });
        let (_folder, home) = home_with(&newer);
        assert!(migrate(&home).is_err() && Approvals::edit(&home, |_| ()).is_err());
        assert_eq!(stored(&home), newer);
    }
}
