//! One turn of a peer, from waking it to its last word.

use std::sync::Arc;

use futures_util::{StreamExt, stream::FuturesUnordered};
use longarm_agents::{Event, Prompt, Turn};
use longarm_protocol::{Code, Error, Note, PeerId, Result, budget, tools::PeerTurn};

use super::{Agents, activity::Activity, host::Restrictions, live::Live, model_peer, permission};
use crate::job::{Job, Output};

/// An agent with more questions open than this is not read until one is answered.
const MAX_OPEN_QUESTIONS: usize = 8;

const MAX_HEARD_BYTES: usize = 256 * 1024;

/// Where what a peer says and does in a turn goes.
pub enum Destination<'a> {
    /// It is the job's own result.
    Result(&'a Output<PeerTurn>),
    /// The job has other things to say. This gets the end of what the peer says.
    Text(&'a mut String),
}

impl<'a> Destination<'a> {
    pub(super) fn output(&self) -> Option<&'a Output<PeerTurn>> {
        match self {
            Self::Result(output) => Some(output),
            Self::Text(_) => None,
        }
    }
}

impl Agents {
    pub async fn turn(
        &self,
        job: &Arc<Job>,
        id: PeerId,
        prompt: &Prompt<'_>,
        destination: Destination<'_>,
    ) -> Result<()> {
        let mut lease = self.lease(job, id).await?;
        if lease.live.is_none()
            && let Some(peer) = model_peer::find(job, id).await?
        {
            return Box::pin(model_peer::turn(&self.models, job, id, &peer, prompt, destination)).await;
        }
        let Live { peer, conversation, restrictions } = self.wake(job, id, &mut lease).await?;
        let conversation_id = peer.conversation.is_none().then(|| conversation.id().to_owned());
        let is_first = conversation_id.is_some();
        let work = async {
            let mut turn = conversation.send(prompt)?;
            // Recorded before the agent hears a word, so that no crash can lead to a blank agent in this one's place.
            if is_first {
                peer.conversation = conversation_id;
                self.save(id, peer).await;
            }
            let mut activity = Activity::new(job, restrictions, destination.output());
            let outcome = tokio::select! {
                biased;
                error = job.stopped() => Err(error),
                outcome = follow(job, &mut turn, restrictions, peer.read_only, &mut activity, destination) => outcome,
                error = no_longer_allowed(job, restrictions) => Err(error),
            };
            if outcome.is_err() {
                Box::pin(turn.cancel()).await;
            }
            outcome
        };
        let outcome = restrictions.during_turn(job, work).await;

        let signed_out = outcome.as_ref().is_err_and(|error| error.code == Code::AgentAuthRequired);
        if signed_out && is_first {
            peer.conversation = None;
            self.save(id, peer).await;
        }
        // Agents read their login only when they start.
        if outcome.is_err()
            && (signed_out
                || !conversation.is_ready()
                || !restrictions.is_allowed(&job.device.policy.rules()))
        {
            Box::pin(lease.sleep()).await;
        }
        outcome
    }
}

async fn no_longer_allowed(job: &Job, restrictions: &Restrictions) -> Error {
    let mut changes = job.device.policy.changes();
    while restrictions.is_allowed(&changes.borrow_and_update()) {
        let _ = changes.changed().await;
    }
    Code::NotAllowed.because("The turn was stopped because the user narrowed or changed what this agent may do. Check list_devices.")
}

async fn follow(
    job: &Job,
    turn: &mut Turn<'_>,
    restrictions: &Restrictions,
    read_only: bool,
    activity: &mut Activity<'_>,
    mut destination: Destination<'_>,
) -> Result<()> {
    let mut questions = FuturesUnordered::new();
    loop {
        let event = tokio::select! {
            biased;
            Some((request, allowed)) = questions.next() => {
                activity.decided(&request, allowed);
                turn.answer(request, allowed);
                continue;
            }
            event = turn.next(), if questions.len() < MAX_OPEN_QUESTIONS => event?,
        };
        match event {
            Event::Text(text) => match &mut destination {
                Destination::Text(heard) => keep_end(heard, &text),
                Destination::Result(_) => job.say(&text).await,
            },
            Event::Permission(request) => questions.push(async move {
                let allowed = permission::decide(job, restrictions, read_only, &request.call).await;
                (request, allowed)
            }),
            Event::Notice(text) => job.note(Note { title: budget::brief(&text, 1_000), diff: None }),
            Event::Tool(call) => activity.tool(&call),
            Event::Usage { used, size } => activity.usage(used, size),
            Event::End(stop) => {
                activity.ended(stop);
                return Ok(());
            }
        }
    }
}

fn keep_end(heard: &mut String, text: &str) {
    heard.push_str(text);
    if heard.len() > MAX_HEARD_BYTES {
        heard.replace_range(..heard.ceil_char_boundary(heard.len() - MAX_HEARD_BYTES / 2), "…");
    }
}
