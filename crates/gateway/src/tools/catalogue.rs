//! Every tool, in the order that hosts list them.

use std::{collections::HashMap, sync::LazyLock};

use longarm_protocol::{Fields, Result, Scope, Scopes, refuse, tools::*};
use serde_json::Value;

use super::{
    Entry, agents, commands, devices, diagnostics,
    entry::{Effect::*, Shares},
    models, sessions, tasks, workspaces,
};

fn entries() -> Vec<Entry> {
    vec![
        Entry::new(Reads, Shares::Nothing, devices::list),
        Entry::new(Reads, Shares::Device, diagnostics::diagnose),
        Entry::new(Adds, Shares::Task, workspaces::open),
        Entry::task::<WorkspaceClose>(Ends),
        // Agent peers.
        Entry::new(Acts, Shares::Task, agents::send).scope(Scope::Agents),
        Entry::new(Adds, Shares::Task, agents::create_peer).scope(Scope::Agents),
        Entry::new(Acts, Shares::Task, agents::send_peer).scope(Scope::Agents),
        Entry::new(Reads, Shares::Nothing, agents::list_peers).scope(Scope::Agents),
        Entry::new(Ends, Shares::Task, agents::close_peer).scope(Scope::Agents),
        // Tasks.
        Entry::new(Reads, Shares::Nothing, tasks::status),
        Entry::new(Ends, Shares::Nothing, tasks::cancel),
        Entry::new(Acts, Shares::Nothing, tasks::approve).scope(Scope::Approve),
        // Files and git.
        Entry::query::<FileRead>().scope(Scope::Read),
        Entry::query::<FileSearch>().scope(Scope::Read),
        Entry::task::<FileWrite>(Ends).scope(Scope::Write),
        Entry::task::<FileEdit>(Changes).scope(Scope::Write),
        Entry::query::<GitReview>().scope(Scope::Read),
        Entry::task::<GitPublish>(Acts).scope(Scope::Write),
        Entry::new(Acts, Shares::Task, workspaces::run_loop).scope(Scope::Agents),
        // Commands and local MCP servers.
        Entry::new(Acts, Shares::Task, commands::run).scope(Scope::Shell),
        Entry::new(Acts, Shares::Task, commands::input).scope(Scope::Shell),
        Entry::query::<McpListTools>().scope(Scope::Mcp),
        Entry::task::<McpCallTool>(Acts).scope(Scope::Mcp),
        // Local models.
        Entry::query::<ListModels>().scope(Scope::Models),
        Entry::new(Adds, Shares::Task, models::start).scope(Scope::Models),
        Entry::new(Adds, Shares::Task, models::send).scope(Scope::Models),
        Entry::new(Reads, Shares::Device, models::get).scope(Scope::Models),
        Entry::new(Adds, Shares::Task, models::compact).scope(Scope::Models),
        Entry::new(Ends, Shares::Task, models::delete).scope(Scope::Models),
        Entry::new(Adds, Shares::Task, models::start_task).scope(Scope::Models),
        Entry::new(Adds, Shares::Task, models::chat).scope(Scope::Models),
        Entry::task::<Embed>(Adds).scope(Scope::Models),
        Entry::query::<ServerStatus>().scope(Scope::ModelAdmin),
        Entry::task::<ServerStart>(Adds).scope(Scope::ModelAdmin),
        Entry::task::<ServerStop>(Ends).scope(Scope::ModelAdmin),
        Entry::query::<EstimateLoad>().scope(Scope::ModelAdmin),
        Entry::task::<LoadModel>(Adds).scope(Scope::ModelAdmin),
        Entry::task::<UnloadModel>(Ends).scope(Scope::ModelAdmin),
        Entry::task::<ModelDefaults>(Ends).scope(Scope::ModelAdmin),
        Entry::task::<DownloadModel>(Acts).scope(Scope::ModelAdmin),
        Entry::query::<DownloadStatus>().scope(Scope::ModelAdmin),
        // AI sessions.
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

/// Names every scope that is lacking, so that the user need connect again only once.
pub(super) fn check_scopes(entry: &Entry, arguments: Option<&Fields>, scopes: Scopes) -> Result<()> {
    let is_used = |value: &Value| value != false && !value.as_array().is_some_and(Vec::is_empty);
    let lacking: Vec<_> = BORROWED
        .iter()
        .filter(|(name, scope)| {
            !scopes.contains(*scope) && arguments.and_then(|given| given.get(*name)).is_some_and(is_used)
        })
        .map(|(name, scope)| format!("{name} needs the {scope} scope"))
        .collect();
    let own = entry.check_scope(scopes);
    if lacking.is_empty() {
        return own;
    }
    let own = own.err().map(|error| error.message + " ").unwrap_or_default();
    refuse!(
        NotAllowed,
        "{own}{}. Leave that out, or have the user connect again and grant it.",
        lacking.join(", and ")
    )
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

    /// A tool that only a newer gateway knows goes by its name.
    pub fn title<'a>(&self, name: &'a str) -> &'a str {
        self.get(name).map_or(name, |entry| entry.title)
    }

    pub fn allowed_by(&self, scopes: Scopes) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.is_allowed_by(scopes))
    }
}
