//! `longarm doctor`: tries each link between a host and an agent, and names the mend for each that fails.

mod device;
mod gateway;

use std::{fmt::Display, process::ExitCode};

use longarm_device::identity::Identity;

use super::device::DaemonFlags;
use crate::database;

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    database: database::Choice,
    #[command(flatten)]
    daemon: DaemonFlags,
}

impl Doctor {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (home, mut report) = (crate::home(), Report::default());
        // A gateway in a container has no state folder, and is no device.
        let identity = home.as_ref().map_or(Ok(None), Identity::load);
        let is_gateway = self.database.is_set_up();
        let public_url =
            if is_gateway { gateway::check_database(&self.database, &mut report).await } else { None };
        let paired_with =
            identity.as_ref().ok().and_then(Option::as_ref).map(|identity| identity.gateway.clone());
        if let Some(url) = public_url.or(paired_with) {
            gateway::check_address(&url, &mut report).await?;
        }
        if !(is_gateway && matches!(identity, Ok(None))) {
            device::check(&home?, identity, &self.daemon.options(), &mut report).await?;
        }

        Ok(if report.failures == 0 {
            say!("\nNothing failed.");
            ExitCode::SUCCESS
        } else {
            say!("\n{} failed. Start with the first: the others may follow from it.", report.failures);
            ExitCode::FAILURE
        })
    }
}

/// Prints each finding as it is made, since an agent can be slow to start.
#[derive(Default)]
struct Report {
    failures: usize,
}

impl Report {
    fn ok(&mut self, subject: &str, finding: impl Display) {
        say!("ok    {subject:<10}{finding}");
    }

    /// Something that limits what works, and may be meant.
    fn note(&mut self, subject: &str, finding: impl Display) {
        say!("note  {subject:<10}{finding}");
    }

    fn fail(&mut self, subject: &str, cause_and_mend: impl Display) {
        self.failures += 1;
        say!("FAIL  {subject:<10}{cause_and_mend:#}");
    }
}
