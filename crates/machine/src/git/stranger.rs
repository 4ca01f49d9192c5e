//! An empty repository that borrows another's objects, and knows nothing of its config or hooks.
//!
//! Signing, fetching and pushing run here, outside the sandbox, with the user's own programs and logins.

use std::{ffi::OsString, fmt::Display, path::Path};

use longarm_protocol::Result;
use tempfile::TempDir;

use super::{
    Remote, Repository,
    call::{Call, USERS_VARIABLES},
    config::{NOWHERE, Settings},
};
use crate::{
    environment::{self, Environment, listed},
    folder::explain,
};

/// Its name for the remote that it reaches.
pub(super) const REMOTE: &str = "longarm";

pub(super) struct Stranger<'a> {
    repository: &'a Repository,
    folder: TempDir,
}

impl Repository {
    pub(super) async fn stranger(&self) -> Result<Stranger<'_>> {
        let stranger = Stranger { repository: self, folder: self.scratch.private_folder()? };
        let format =
            format!("--object-format={}", self.config.get("extensions.objectformat").unwrap_or("sha1"));
        stranger.call(["init", "--quiet", "--bare", "--template=", &format]).bytes().await?;
        Ok(stranger)
    }
}

impl Stranger<'_> {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A call that may reach a remote, which it knows as [`REMOTE`].
    pub fn reaching(&self, remote: &Remote, args: impl IntoIterator<Item = impl Into<OsString>>) -> Call {
        remote.prepare(self.call(args))
    }

    /// Gives it refs, each with its id.
    pub fn set_refs(&self, refs: impl IntoIterator<Item = (impl Display, impl Display)>) -> Result<()> {
        let lines = String::from_iter(refs.into_iter().map(|(name, id)| format!("{id} {name}\n")));
        std::fs::write(self.path().join("packed-refs"), lines).map_err(|error| explain(self.path(), &error))
    }

    /// A call with the user's variables and config, logins included.
    pub fn call(&self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Call {
        let mut variables = environment::inherited();
        variables.retain(|name, _| {
            let name = name.to_string_lossy();
            !listed("GIT_*", &name) || listed(USERS_VARIABLES, &name)
        });
        // The user's config is passed as the real repository resolves it, with its conditional includes.
        self.call_as(variables, args, self.repository.config.without_the_repositorys())
    }

    pub fn call_with(
        &self,
        variables: Environment,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Call {
        self.call_as(variables, args, Settings::new())
    }

    fn call_as(
        &self,
        variables: Environment,
        args: impl IntoIterator<Item = impl Into<OsString>>,
        settings: Settings,
    ) -> Call {
        let common = &self.repository.layout.common;
        Call::with(variables, self.path(), args)
            .settings(settings)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", NOWHERE)
            .env("GIT_DIR", self.path())
            .env("GIT_OBJECT_DIRECTORY", common.join("objects"))
            .env("GIT_SHALLOW_FILE", common.join("shallow"))
    }
}
