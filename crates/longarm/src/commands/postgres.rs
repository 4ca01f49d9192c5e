//! `longarm postgres`: backups, restores and a look inside, for a database that listens on no port.

use std::{ffi::OsString, process::ExitCode};

use anyhow::{Context, ensure};
use longarm_postgres::Embedded;

use crate::database;

#[derive(clap::Args)]
pub struct Postgres {
    #[arg(value_parser = ["psql", "pg_dump", "pg_restore"])]
    program: String,
    /// The program's own arguments
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Postgres {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        // Either mistake would make an empty database, and a backup of that looks like a success.
        ensure!(
            database::named(std::env::var("LONGARM_DATABASE_URL").ok()).is_none(),
            "a database URL is set, so the embedded database is not in use; run {} on that database itself",
            self.program
        );
        let folder = database::embedded_folder()?;
        ensure!(
            folder.exists() || self.program == "pg_restore",
            "there is no embedded database in {}; set LONGARM_HOME as it is for the gateway",
            folder.display()
        );

        // Ctrl-C is for the program, which may only cancel a query.
        let _stop = crate::signals::stop_requested()?;
        let database = Embedded::visit(&folder).await?;
        let status = database.client(&self.program).await?.args(&self.arguments).status();
        database.stop().await;
        let status = status
            .with_context(|| format!("cannot run {}; install PostgreSQL's client programs", self.program))?;
        Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
    }
}
