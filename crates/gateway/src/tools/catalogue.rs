//! Every tool, in the order that hosts list them.

use std::{collections::HashMap, sync::LazyLock};

use longarm_protocol::{Fields, Result, Scope, Scopes, refuse, tools::*};
use serde_json::Value;

use super::{
    Entry, agents, devices,
    entry::{Effect::*, Shares},
    sessions, tasks,
};

fn entries() -> Vec<Entry> {
    vec![
        Entry::new(Reads, Shares::Nothing, devices::list),
        Entry::new(Adds, Shares::Task, super::workspaces::open),
        Entry::task::<WorkspaceClose>(Ends),
        //
        Entry::new(Acts, Shares::Task, agents::send).scope(Scope::Agents),
        Entry::new(Adds, Shares::Task, agents::create_peer).scope(Scope::Agents),
        Entry::new(Acts, Shares::Task, agents::send_peer).scope(Scope::Agents),
        Entry::new(Reads, Shares::Nothing, agents::list_peers).scope(Scope::Agents),
        Entry::new(Ends, Shares::Task, agents::close_peer).scope(Scope::Agents),
        //
        Entry::new(Reads, Shares::Nothing, tasks::status),
        Entry::new(Ends, Shares::Nothing, tasks::cancel),
        Entry::new(Acts, Shares::Nothing, tasks::approve).scope(Scope::Approve),
        //
        // Files and git.
        Entry::query::<FileRead>().scope(Scope::Read),
        Entry::query::<FileSearch>().scope(Scope::Read),
        Entry::task::<FileWrite>(Ends).scope(Scope::Write),
        Entry::task::<FileEdit>(Changes).scope(Scope::Write),
        Entry::query::<GitReview>().scope(Scope::Read),
        Entry::task::<GitPublish>(Acts).scope(Scope::Write),
        //
        // Commands and local MCP servers.
        Entry::new(Acts, Shares::Task, super::commands::run).scope(Scope::Shell),
        Entry::new(Acts, Shares::Task, super::commands::input).scope(Scope::Shell),
        //
        // Local models.
        //
        Entry::new(Adds, Shares::Nothing, sessions::start),
        Entry::new(Reads, Shares::Nothing, sessions::list),
        Entry::new(Adds, Shares::Nothing, sessions::resume),
    ]
}

/// Arguments that use another scope's power, in whichever tool they appear.
const BORROWED: [(&str, Scope); 5] = [
    ("files", Scope::Read),
    ("images", Scope::Read),
    ("check_command", Scope::Shell),
    ("push", Scope::Write),
    ("branch", Scope::Write),
];

pub(super) fn check_borrowed_scopes(arguments: &Fields, scopes: Scopes) -> Result<()> {
    let is_used = |value: &Value| value != false && !value.as_array().is_some_and(Vec::is_empty);
    match BORROWED
        .iter()
        .find(|(name, scope)| !scopes.contains(*scope) && arguments.get(*name).is_some_and(is_used))
    {
        Some((name, scope)) => refuse!(
            NotAllowed,
            "{name} needs the {scope} scope. Leave it out, or have the user connect again and grant that."
        ),
        None => Ok(()),
    }
}

pub struct Catalogue {
    entries: Vec<Entry>,
    by_name: HashMap<&'static str, usize>,
}

pub fn catalogue() -> &'static Catalogue {
    static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
        let entries = entries();
        Catalogue {
            by_name: entries.iter().enumerate().map(|(index, entry)| (entry.name, index)).collect(),
            entries,
        }
    });
    &CATALOGUE
}

impl Catalogue {
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.by_name.get(name).map(|&index| &self.entries[index])
    }

    pub fn allowed_by(&self, scopes: Scopes) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.is_allowed_by(scopes))
    }
}
