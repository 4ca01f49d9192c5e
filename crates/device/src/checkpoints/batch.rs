//! The tasks that wait to begin or end in one workspace. They share one look at it, and one commit.

use longarm_checkpoints::{Checkpoints as Store, Ending, Recording};
use longarm_protocol::{PeerId, TaskId, tools::Changes};
use tokio::sync::oneshot::{self, Receiver, Sender};

use super::summary::{self, Reach};

/// An error is in words for the task's result.
pub type Answer<T> = Result<T, String>;

/// With what undos have done since the task's peer last heard.
pub type Begun = (Recording, Vec<String>);

#[derive(Default)]
pub struct Batch {
    beginning: Vec<(TaskId, Option<PeerId>)>,
    begun: Vec<Sender<Answer<Begun>>>,
    ending: Vec<(Recording, Ending)>,
    ended: Vec<(Reach, Sender<Answer<Changes>>)>,
}

impl Batch {
    pub fn begin(&mut self, id: TaskId, peer: Option<PeerId>) -> Receiver<Answer<Begun>> {
        let (sender, answer) = oneshot::channel();
        self.beginning.push((id, peer));
        self.begun.push(sender);
        answer
    }

    pub fn end(&mut self, recording: Recording, ending: Ending, reach: Reach) -> Receiver<Answer<Changes>> {
        let (sender, answer) = oneshot::channel();
        self.ending.push((recording, ending));
        self.ended.push((reach, sender));
        answer
    }

    /// Blocks, and answers each of them.
    pub fn run(self, store: anyhow::Result<&mut Store>) {
        let in_words = |error: anyhow::Error| format!("{error:#}");
        let advanced = store.and_then(|store| Ok((store.advance(&self.ending, &self.beginning)?, store)));
        let (recordings, store) = match advanced.map_err(in_words) {
            Ok(advanced) => advanced,
            Err(cause) => {
                self.begun.into_iter().for_each(|task| drop(task.send(Err(cause.clone()))));
                return self.ended.into_iter().for_each(|(_, task)| drop(task.send(Err(cause.clone()))));
            }
        };
        for ((task, (_, peer)), recording) in self.begun.into_iter().zip(self.beginning).zip(recordings) {
            let notices = peer.map_or(Ok(Vec::new()), |peer| store.notices_for(peer));
            let _ = task.send(notices.map(|notices| (recording, notices)).map_err(in_words));
        }
        for ((reach, task), (recording, _)) in self.ended.into_iter().zip(self.ending) {
            let found = store.summary(recording.task());
            let _ = task.send(
                found.map(|found| summary::of(found, store.ignored_folders(), &reach)).map_err(in_words),
            );
        }
    }
}
