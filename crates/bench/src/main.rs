//! The benchmark and the fault run. Both use the binaries of the same build, talk to loopback only, and need Linux.

mod agents;
mod calls;
mod checkpoints;
mod compare;
mod console;
mod fairness;
mod faults;
mod files;
mod fleet;
mod floor;
mod git;
mod limits;
mod load;
mod memory;
mod models;
mod processes;
mod recovery;
mod replicas;
mod sandbox;
mod schedules;
mod seeing;
mod soak;
mod times;
mod wide;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Drive any MCP endpoint with one call, and check each answer
    Load(load::Single),
    /// Measure Longarm's main calls, each beside any peers' same call
    Calls(calls::Calls),
    /// Measure the same calls on this build and on another, in short turns
    Compare(compare::Compare),
    /// Time the other tools, the OAuth endpoints and the command line, on small and large inputs
    Wide(wide::Wide),
    /// Measure what many idle devices cost a gateway, and their return after a restart
    Fleet(fleet::Fleet),
    /// Measure memory while a large turn is stored and paged out
    Memory(memory::Memory),
    /// Measure a search beside `rg`, and reading part of a 1 GB file
    Files(files::Files),
    /// Downloads, previews and documents, each beside the direct way
    Seeing(seeing::Seeing),
    /// Measure what checkpoints cost a task in a large tree, beside git
    Checkpoints(checkpoints::Checkpoints),
    /// Measure commands in the sandbox beside the same ones at full
    Sandbox(sandbox::Sandbox),
    /// Measure git_review and list_projects beside git
    Git(git::Git),
    /// Measure the time from a send to the model's first request with real agents, beside driving them directly (needs root)
    Agents(agents::Agents),
    /// Measure what Longarm adds to a local model's turn, beside a direct call
    Models(models::Models),
    /// Measure one account's latency while another misbehaves
    Fairness(fairness::Fairness),
    /// Measure the console's pages on a long history, and how soon output reaches an open one
    Console(console::Console),
    /// Measure what idle schedules cost, and how soon a due one is admitted
    Schedules(schedules::Schedules),
    /// Measure what a second replica adds to a call, and how soon a revocation holds on it
    Replicas,
    /// Measure how soon service is back after a fault
    Recovery,
    /// Run steady work, and show whether memory, descriptors and the journal level off
    Soak(soak::Soak),
    /// Try every limit below it and just past it, under caps on memory and time
    Limits(limits::Limits),
    /// Run seeded work through seeded faults, and check the promises (needs root)
    Faults(faults::Faults),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Load(command) => command.run().await,
        Command::Calls(command) => command.run().await,
        Command::Compare(command) => command.run().await,
        Command::Wide(command) => command.run().await,
        Command::Fleet(command) => command.run().await,
        Command::Memory(command) => command.run().await,
        Command::Files(command) => command.run().await,
        Command::Seeing(command) => command.run().await,
        Command::Checkpoints(command) => command.run().await,
        Command::Sandbox(command) => command.run().await,
        Command::Git(command) => command.run().await,
        Command::Agents(command) => command.run().await,
        Command::Models(command) => command.run().await,
        Command::Fairness(command) => command.run().await,
        Command::Console(command) => command.run().await,
        Command::Schedules(command) => command.run().await,
        Command::Replicas => replicas::run().await,
        Command::Recovery => recovery::run().await,
        Command::Soak(command) => command.run().await,
        Command::Limits(command) => command.run().await,
        Command::Faults(command) => command.run().await,
    }
}
