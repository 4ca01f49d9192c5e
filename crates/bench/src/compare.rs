//! The work of `calls` on this build and on another. Both run at once and take short turns, so that a machine whose
//! speed drifts favours neither.

use std::{path::PathBuf, time::Duration};

use longarm_testkit::harness::binary;

use crate::{
    calls::{Selection, instant_stack_of},
    load::Work,
};

#[derive(clap::Args)]
pub struct Compare {
    /// The other build of `longarm`
    other: PathBuf,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    turns: Turns,
}

#[derive(clap::Args)]
pub struct Turns {
    /// How many turns each side takes at each work
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    turns: u16,
    #[arg(long, default_value_t = 200)]
    turn_ms: u64,
}

impl Compare {
    pub async fn run(self) -> anyhow::Result<()> {
        let this = instant_stack_of(binary("longarm"), &[]).await;
        let other = instant_stack_of(self.other.canonicalize()?, &[]).await;
        let (ours, theirs) = (self.selection.works(&this).await, self.selection.works(&other).await);
        for ((name, ours), (_, theirs)) in ours.iter().zip(&theirs) {
            for &connections in &self.selection.connections {
                println!(
                    "{name:<22} {connections:>2}  {}",
                    self.turns.take([ours, theirs], connections).await?
                );
            }
        }
        Ok(())
    }
}

impl Turns {
    /// The first's rate over the second's, in words.
    pub async fn take(&self, works: [&Work; 2], connections: usize) -> anyhow::Result<String> {
        let (turn, mut ratios) = (Duration::from_millis(self.turn_ms), Vec::new());
        for number in 0..self.turns {
            let (first, mut rates) = (usize::from(number % 2), [0.0; 2]);
            for side in [first, 1 - first] {
                rates[side] = works[side].measure(connections, turn).await?.per_second;
            }
            ratios.push(rates[0] / rates[1]);
        }
        ratios.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| ratios[ratios.len() * quarter / 4]);
        Ok(format!("{median:.2} times the other's rate (middle half {low:.2} to {high:.2})"))
    }
}
