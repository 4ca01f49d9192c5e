//! Windows has no private socket that our database driver can use.

use std::path::Path;

/// The embedded database, which cannot exist on this system.
pub enum Embedded {}

impl Embedded {
    pub async fn serve(_dir: &Path) -> anyhow::Result<Self> {
        anyhow::bail!(
            "the embedded database does not run on Windows: install PostgreSQL \
             (`winget install PostgreSQL.PostgreSQL.18`) and pass --database-url, or run the gateway in WSL"
        )
    }

    pub async fn visit(dir: &Path) -> anyhow::Result<Self> {
        Self::serve(dir).await
    }

    pub fn url(&self) -> &str {
        match *self {}
    }

    pub fn url_of(&self, _database: &str) -> String {
        match *self {}
    }

    pub async fn client(&self, _program: &str) -> anyhow::Result<std::process::Command> {
        match *self {}
    }

    pub async fn stop(self) {
        match self {}
    }
}
