//! Tasks that a job begins for parts of its work. They ask a person through it, and are stopped with it.

use std::sync::Arc;

use longarm_protocol::{Code, Error, Fact, PeerId, Result, Status, TaskId, frames::Operation};

use super::{Job, Running};

impl Job {
    /// One agent's attempt at this job. Its peer is known only here.
    pub fn attempt(self: &Arc<Self>, agent: &str) -> Arc<Self> {
        let operation = Operation {
            peer_id: Some(PeerId::generate()),
            has_shell: self.has_shell,
            ..Operation::of("", &())
        };
        Arc::new(Self {
            origin: Some(Fact::AttemptBegan { of: self.id, agent: agent.into() }),
            questions: self.questions.for_part(self, agent),
            local_ports: self.local_ports.clone(),
            ..Self::new(self.device.clone(), TaskId::generate(), operation)
        })
    }

    pub fn is_attempt(&self) -> bool {
        matches!(self.origin, Some(Fact::AttemptBegan { .. }))
    }

    /// Runs `part` as a task from its start to its end, once it has an agent slot.
    pub async fn run_part(
        &self,
        running: &Running,
        part: &Arc<Self>,
        work: impl Future<Output = Result<()>>,
    ) -> (Status, Option<Error>) {
        let _registered = running.register(part);
        let Some(mark) = self.device.journal.claim(part.id, 0).await else {
            return (
                Status::Failed,
                Some(Code::Unavailable.because("The computer's journal did not take the attempt.")),
            );
        };
        part.begin(mark);
        let passing_on_the_stop = async {
            self.stopped().await;
            self.stop_reason().into_iter().for_each(|reason| part.stop(reason.clone()));
            std::future::pending().await
        };
        let work = async {
            part.take_agent_slot().await?;
            work.await
        };
        let (status, error) = tokio::select! {
            biased;
            end = passing_on_the_stop => end,
            end = part.perform(work) => end,
        };
        part.report(status, error.clone());
        (status, error)
    }
}
