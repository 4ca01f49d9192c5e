//! Scopes: the named sets of tools that a token may be granted.

use std::{fmt, str::FromStr};

use crate::{Code, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Agents,
    Read,
    Write,
    Shell,
    Mcp,
    Models,
    ModelAdmin,
    Approve,
}

impl Scope {
    pub const ALL: [Self; 8] = [
        Self::Agents,
        Self::Read,
        Self::Write,
        Self::Shell,
        Self::Mcp,
        Self::Models,
        Self::ModelAdmin,
        Self::Approve,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Agents => "agents",
            Self::Read => "read",
            Self::Write => "write",
            Self::Shell => "shell",
            Self::Mcp => "mcp",
            Self::Models => "models",
            Self::ModelAdmin => "model-admin",
            Self::Approve => "approve",
        }
    }

    /// Whether it is granted unless the person says otherwise.
    pub fn is_default(self) -> bool {
        !matches!(self, Self::ModelAdmin | Self::Approve)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Scope {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let unknown =
            || Code::InvalidArgument.because(format!("There is no scope {name:?}. Use: {}.", Scopes::all()));
        Self::ALL.into_iter().find(|scope| scope.name() == name).ok_or_else(unknown)
    }
}

/// A set of scopes. As text it is their names with spaces between, as in OAuth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scopes(u32);

impl Scopes {
    pub fn all() -> Self {
        Scope::ALL.into_iter().collect()
    }

    pub fn defaults() -> Self {
        Scope::ALL.into_iter().filter(|scope| scope.is_default()).collect()
    }

    pub fn contains(self, scope: Scope) -> bool {
        self.0 & (1 << scope as u8) != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Scope> {
        Scope::ALL.into_iter().filter(move |&scope| self.contains(scope))
    }
}

impl FromIterator<Scope> for Scopes {
    fn from_iter<I: IntoIterator<Item = Scope>>(scopes: I) -> Self {
        Self(scopes.into_iter().fold(0, |bits, scope| bits | 1 << scope as u8))
    }
}

/// Unknown names are passed over: hosts ask for scopes such as `offline_access` that name no tools.
impl From<String> for Scopes {
    fn from(names: String) -> Self {
        names.split_whitespace().filter_map(|name| name.parse().ok()).collect()
    }
}

impl fmt::Display for Scopes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.iter().map(Scope::name).collect::<Vec<_>>().join(" "))
    }
}
