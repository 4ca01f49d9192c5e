//! Keeps the login in a private home in step with the owner's.

use std::{io, mem::discriminant, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Homes,
    book::{Book, digest},
};

/// A JSON file.
#[derive(Debug)]
pub(crate) struct Login {
    pub path: &'static str,
    /// The fields, at any depth, that change when a token is refreshed. Nothing else reaches the owner,
    /// since a login can also name a server to load settings from, or a program to run.
    pub refreshed: &'static [&'static str],
}

pub(super) struct Logins(Book<Shared>);

/// Digests of the two files when they were last in step.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Shared {
    owner: Option<String>,
    private: Option<String>,
}

impl Logins {
    pub fn new(ledger: &Path) -> Self {
        Self(Book::open(ledger, "logins.json"))
    }

    /// Also undoes what else was done to the private file.
    pub fn bring_in(&mut self, login: &Login, homes: &Homes) -> io::Result<()> {
        self.share(login, homes)?;
        let owners = homes.owner.read_small(login.path);
        if owners == homes.private.read_small(login.path) { Ok(()) } else { self.give(login, owners, homes) }
    }

    pub fn share(&mut self, login: &Login, homes: &Homes) -> io::Result<()> {
        let mut shared = self.0.get(login.path).cloned().unwrap_or_default();
        let owners = homes.owner.read_small(login.path);
        if owners.as_ref().map(digest) != shared.owner {
            return self.give(login, owners, homes);
        }
        let (Some(owners), Some(private)) = (owners, homes.private.read_small(login.path)) else {
            return Ok(());
        };
        if shared.private.replace(digest(&private)) == shared.private {
            return Ok(());
        }
        if let (Some(mut merged), Some(private)) = (parse(&owners), parse(&private))
            && refresh(&mut merged, &private, login.refreshed)
        {
            let content = serde_json::to_vec_pretty(&merged)?;
            homes.owner.write(login.path, &*content, None)?;
            shared.owner = Some(digest(content));
        }
        self.0.set(login.path, shared);
        self.0.save()
    }

    fn give(&mut self, login: &Login, owners: Option<Vec<u8>>, homes: &Homes) -> io::Result<()> {
        match &owners {
            // The owner's agent is in the middle of writing it.
            Some(content) if parse(content).is_none() => return Ok(()),
            Some(content) => drop(homes.private.write(login.path, &**content, None)?),
            None => homes.private.remove(login.path)?,
        }
        let both = owners.map(digest);
        self.0.set(login.path, Shared { owner: both.clone(), private: both });
        self.0.save()
    }
}

fn parse(content: &[u8]) -> Option<Value> {
    serde_json::from_slice(content).ok()
}

/// Gives the `fields` that `owners` already has their values in `private`, and tells whether any changed.
fn refresh(owners: &mut Value, private: &Value, fields: &[&str]) -> bool {
    let mut changed = false;
    for (name, old) in owners.as_object_mut().into_iter().flatten() {
        let new = &private[name];
        if old.is_object() {
            changed |= refresh(old, new, fields);
        } else if fields.contains(&name.as_str())
            && discriminant(old) == discriminant(new)
            && (new.is_number() || new.as_str().is_some_and(is_token))
            && old != new
        {
            *old = new.clone();
            changed = true;
        }
    }
    changed
}

fn is_token(text: &str) -> bool {
    (1..=16 << 10).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}
