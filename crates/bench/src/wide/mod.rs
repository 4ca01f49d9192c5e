//! The median time of everything else that a user calls, on small inputs and on large ones.

mod access;
mod commands;
mod models;
mod project;
mod table;

use self::table::Table;

#[derive(clap::Args)]
pub struct Wide {
    /// Time only these parts
    #[arg(default_values = ["project", "commands", "models", "access"])]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// Agents, tasks, files and git. The slow one: it makes 20,000 files
    Project,
    /// Commands, approvals and local MCP servers
    Commands,
    /// Local models and their servers
    Models,
    /// Sign-in, OAuth and the command line
    Access,
}

impl Wide {
    pub async fn run(self) -> anyhow::Result<()> {
        println!("{:<32}{:>10}{:>10}", "Milliseconds", "small", "large");
        for part in self.parts {
            let mut table = Table::default();
            match part {
                Part::Project => project::time(&mut table).await?,
                Part::Commands => commands::time(&mut table).await,
                Part::Models => models::time(&mut table).await,
                Part::Access => access::time(&mut table).await,
            }
            table.print();
        }
        Ok(())
    }
}
