//! What a daemon can do, as its hello says. It is worked out from the tools' declarations, so none can be forgotten.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};

use crate::{
    Result,
    frames::Operation,
    refuse,
    tools::{self, Tool, Visit, kind::Kind, schema},
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Features {
    pub link: Vec<LinkFeature>,
    /// Each tool that it runs or answers, with the arguments that it reads.
    pub tools: BTreeMap<String, BTreeSet<String>>,
}

/// A part of the link that one side may use only if the other names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkFeature {
    /// Byte streams, and the artifacts that travel on them.
    Streams,
    #[serde(other)]
    Unknown,
}

impl LinkFeature {
    pub const OURS: [Self; 1] = [Self::Streams];
}

impl Features {
    /// Those of this build.
    pub fn ours() -> &'static Self {
        static OURS: LazyLock<Features> = LazyLock::new(|| {
            let mut features = Features { link: LinkFeature::OURS.into(), tools: BTreeMap::new() };
            tools::visit_all(&mut features);
            features
        });
        &OURS
    }

    /// Those of a daemon whose hello names none. The list never changes.
    pub fn unnamed() -> &'static Self {
        static UNNAMED: LazyLock<Features> = LazyLock::new(|| {
            serde_json::from_str(include_str!("features/unnamed.json")).expect("valid JSON")
        });
        &UNNAMED
    }

    /// Refuses an operation of which the daemon would pass over a part.
    pub fn check(&self, operation: &Operation) -> Result<()> {
        let tool = &operation.tool;
        let Some(known) = self.tools.get(tool) else {
            refuse!(
                Unavailable,
                "Longarm on that computer is too old for {tool}. The user must upgrade it there."
            );
        };
        let unknown: Vec<_> =
            operation.used_arguments().into_keys().filter(|&name| !known.contains(name)).collect();
        if !unknown.is_empty() {
            refuse!(
                Unavailable,
                "Longarm on that computer is too old for {} in {tool}. Leave that out, or have the user upgrade it there.",
                unknown.join(" and ")
            );
        }
        Ok(())
    }
}

impl<T: Tool> Visit<T> for Features {
    fn visit(&mut self) {
        if T::Kind::REACHES_DEVICE {
            let arguments = schema::describe::<T>().1.into_iter().map(|parameter| parameter.name);
            self.tools.insert(T::NAME.into(), arguments.collect());
        }
    }
}
