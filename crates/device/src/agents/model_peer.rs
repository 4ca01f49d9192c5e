//! A local model in an agent's place. It has no tools, so it answers from the messages and attachments alone.

use longarm_machine::attachments::Attachments;
use longarm_protocol::{Access, Code, Error, PeerId, Result, refuse};

use super::{Choices, Destination, Message, NewPeer, Peer};
use crate::{
    job::Job,
    journal::Change,
    models::{Models, Request},
};

const MODEL_PEERS: &str = "model peers";

/// `no_agent` says that the peer's runtime is none of the agents.
pub async fn open(models: &Models, job: &Job, id: PeerId, new: &NewPeer<'_>, no_agent: Error) -> Result<()> {
    let peer = &new.peer;
    job.workspace_at(&peer.workspace, Access::Ask)?;
    if new.choices != Choices::default() || new.is_planning || peer.conversation.is_some() {
        return Err(no_agent
            .code
            .because(format!("{no_agent} A local model takes no model, effort, plan_first or resume.")));
    }
    start_session(models, job, id, &peer.agent, no_agent).await?;
    job.device.journal.write(vec![Change::put(MODEL_PEERS, id, peer)]).await;
    Ok(())
}

pub async fn check(models: &Models, job: &Job, model: &str, no_agent: Error) -> Result<()> {
    let trial = PeerId::generate();
    start_session(models, job, trial, model, no_agent).await?;
    models.close_peer(trial).await
}

async fn start_session(models: &Models, job: &Job, id: PeerId, model: &str, no_agent: Error) -> Result<()> {
    models.open_peer(job, id, model).await.map_err(|error| match error.code {
        Code::NotFound | Code::Unavailable => {
            no_agent.code.because(format!("{no_agent} As a local model: {error}"))
        }
        _ => error,
    })
}

pub async fn find(job: &Job, id: PeerId) -> Result<Option<Peer>> {
    job.device.journal.get(MODEL_PEERS, id).await
}

pub async fn turn(
    models: &Models,
    job: &Job,
    id: PeerId,
    peer: &Peer,
    message: &Message<'_>,
    destination: Destination<'_>,
) -> Result<()> {
    job.workspace_at(&peer.workspace, Access::Ask)?;
    if message.choices != Choices::default() || message.plan_first {
        refuse!(InvalidArgument, "A local model takes no model, effort or plan_first. Leave those out.");
    }
    let (prompt, words) = (&message.prompt, job.with_notices(message.prompt.message.into()));
    let attachments = Attachments { files: prompt.files.to_vec(), images: prompt.images.to_vec() };
    let output = destination.output().map(|output| output.part(|turn| &mut turn.answer));
    let request = Request { words: &words, attachments, output: output.as_ref(), ..Request::default() };
    let answer = models.peer_turn(job, id, request).await?;
    if let Destination::Text(heard) = destination {
        heard.push_str(&answer);
    }
    Ok(())
}

/// Forgets the peer, if it is one of these.
pub async fn close(models: &Models, job: &Job, id: PeerId) -> Result<()> {
    if find(job, id).await?.is_some() {
        models.close_peer(id).await?;
        job.device.journal.write(vec![Change::delete(MODEL_PEERS, id)]).await;
    }
    Ok(())
}
