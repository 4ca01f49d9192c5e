//! What a device offers. Only the device writes it; what it allows is enforced there.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Features;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    pub os: String,
    /// The daemon's version.
    pub version: String,
    pub folders: Vec<AllowedFolder>,
    pub agents: Vec<String>,
    /// For each agent that has been started.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub agent_choices: BTreeMap<String, AgentChoices>,
    pub model_servers: Vec<String>,
    pub mcp_servers: Vec<String>,
    /// The sandbox in force, or why there is none.
    pub sandbox: String,
    /// Something that the owner must mend on the device, such as an unreadable config.
    pub problem: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<Features>,
}

impl Inventory {
    /// What its daemon can do.
    pub fn features(&self) -> &Features {
        self.features.as_ref().unwrap_or_else(|| Features::unnamed())
    }
}

/// What an agent takes as `model` and `effort`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentChoices {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub efforts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllowedFolder {
    pub path: String,
    pub access: Access,
}

/// What may be done in a folder, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    #[default]
    Ask,
    Full,
}

impl fmt::Display for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Access {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}
