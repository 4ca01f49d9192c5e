//! The small files that an agent needs to start as it does in a terminal.

use serde_json::{Map, Value};

use super::{Homes, project::Project, report};
use crate::Profile;

/// Any other list or object may hold other projects' paths or past prompts.
const HARMLESS: [&str; 9] = [
    "mcpServers",
    "oauthAccount",
    "customApiKeyResponses",
    "cachedGrowthBookFeatures",
    "projects",
    "allowedTools",
    "enabledMcpjsonServers",
    "disabledMcpjsonServers",
    "disabledMcpServers",
];

pub(super) fn give(profile: &Profile, homes: &Homes) {
    let whole = profile.given.iter().map(|path| (path, homes.owner.read_small(path)));
    let parts = profile.given_in_part.iter().map(|path| {
        (path, homes.owner.read_small(path).and_then(|content| part_for(&homes.project, &content)))
    });
    for (path, content) in whole.chain(parts) {
        if let Some(content) = content {
            report(path, homes.private.write(path, &*content, None).map(drop));
        }
    }
}

fn part_for(project: &Project, content: &[u8]) -> Option<Vec<u8>> {
    let mut all: Map<_, _> = serde_json::from_slice(content).ok()?;
    keep_harmless(&mut all);
    if let Some(projects) = all.get_mut("projects").and_then(Value::as_object_mut) {
        projects.retain(|folder, _| project.holds(folder));
        projects.values_mut().filter_map(Value::as_object_mut).for_each(keep_harmless);
    }
    serde_json::to_vec(&all).ok()
}

fn keep_harmless(fields: &mut Map<String, Value>) {
    fields
        .retain(|name, value| !(value.is_object() || value.is_array()) || HARMLESS.contains(&name.as_str()));
}
