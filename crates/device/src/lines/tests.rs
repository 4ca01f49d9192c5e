use futures_util::FutureExt;
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use uuid::Uuid;

use super::*;

#[derive(Clone, Debug)]
enum Step {
    Arrive {
        line: u8,
        is_backlog: bool,
        peer: Option<u8>,
    },
    EndHeadStart(Index),
    ReleaseLine(Index),
    /// It has ended, or was cancelled while it waited.
    Leave(Index),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (0..2_u8, any::<bool>(), prop::option::of(0..2_u8))
            .prop_map(|(line, is_backlog, peer)| Step::Arrive { line, is_backlog, peer }),
        1 => any::<Index>().prop_map(Step::EndHeadStart),
        1 => any::<Index>().prop_map(Step::ReleaseLine),
        2 => any::<Index>().prop_map(Step::Leave),
    ]
}

struct Task {
    place: Place,
    line: u8,
    is_backlog: bool,
    peer: Option<u8>,
    holds_backlog: bool,
    holds_live: bool,
}

impl Task {
    /// The rules, without any queue.
    fn holds_up(&self, later: &Self) -> bool {
        let holds = if later.is_backlog { self.holds_backlog } else { self.holds_live };
        self.line == later.line && holds || self.peer.is_some() && self.peer == later.peer
    }

    fn may_start(&self) -> bool {
        self.place.reached().now_or_never().is_some()
    }
}

/// The oldest task is held up by none, so there always is one.
fn started(tasks: &mut [Task], index: Index) -> &mut Task {
    let mut started: Vec<_> = tasks.iter_mut().filter(|task| task.may_start()).collect();
    started.swap_remove(index.index(started.len()))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_task_may_start_exactly_when_no_earlier_one_holds_it_up(steps in prop::collection::vec(step(), 0..60)) {
        let (lines, mut tasks) = (Lines::default(), Vec::new());
        for step in steps {
            match step {
                Step::Arrive { line, is_backlog, peer } => {
                    let peer_id = peer.map(|peer| PeerId(Uuid::from_u128(peer.into())));
                    let place = lines.join(Line::Workspace(line.to_string().into()), Precedence::Usual, is_backlog, peer_id);
                    tasks.push(Task { place, line, is_backlog, peer, holds_backlog: is_backlog, holds_live: is_backlog });
                }
                _ if tasks.is_empty() => {}
                Step::EndHeadStart(index) => {
                    let task = started(&mut tasks, index);
                    task.place.end_head_start();
                    task.holds_live = false;
                }
                Step::ReleaseLine(index) => {
                    let task = started(&mut tasks, index);
                    task.place.release_line();
                    (task.holds_live, task.holds_backlog) = (false, false);
                }
                Step::Leave(index) => drop(tasks.remove(index.index(tasks.len()))),
            }
            for (position, task) in tasks.iter().enumerate() {
                prop_assert_eq!(task.may_start(), !tasks[..position].iter().any(|earlier| earlier.holds_up(task)));
            }
        }
    }
}
