//! The sessions that stand in for the agent of a peer.

use longarm_protocol::{Code, PeerId, Result, tools::ModelSetup};

use super::{Models, Request, Session};
use crate::job::Job;

impl Models {
    /// Makes `model` the runtime of an agent peer.
    pub async fn open_peer(&self, job: &Job, id: PeerId, model: &str) -> Result<()> {
        let (mut session, _) =
            job.unless_stopped(Session::new(self, id, model, &ModelSetup::default())).await?;
        session.serves_peer = true;
        session.save(self).await;
        Ok(())
    }

    /// One turn of such a peer. Gives the answer.
    pub async fn peer_turn(&self, job: &Job, id: PeerId, request: Request<'_>) -> Result<String> {
        let mut session = Session::get(self, id).await?;
        let turn = job.unless_stopped(self.take_turn(job, &mut session, request)).await;
        let turn = turn.map_err(|error| match error.code {
            Code::ContextOverflow => error
                .code
                .because(format!("{error} For a peer, session_compact does not apply: start a new one.")),
            _ => error,
        })?;
        session.append(self, &turn).await;
        Ok(turn.answer)
    }

    /// Forgets such a peer, if it is one.
    pub async fn close_peer(&self, id: PeerId) -> Result<()> {
        if let Some(session) = Session::find(self, id).await? {
            self.device.journal.write(session.deletion().collect()).await;
        }
        Ok(())
    }
}
