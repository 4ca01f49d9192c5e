//! `longarm postgres`: backups, restores and a look inside, for a database that listens on no port.

use std::{ffi::OsString, process::ExitCode};

use anyhow::Context;
use longarm_postgres::Embedded;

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
        // Ctrl-C is for the program, which may only cancel a query.
        let _stop = crate::signals::stop_requested()?;
        let database = Embedded::visit(&crate::home()?.path().join("postgres")).await?;
        let status = database.client(&self.program).await?.args(&self.arguments).status();
        database.stop().await;
        let status = status
            .with_context(|| format!("cannot run {}; install PostgreSQL's client programs", self.program))?;
        Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
    }
}
