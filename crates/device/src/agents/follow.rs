//! Follows an agent at work: records what it does, answers what it asks, and passes on a person's words.

use std::sync::Arc;

use futures_util::{StreamExt, future::OptionFuture, stream::FuturesUnordered};
use longarm_agents::{Ask, Event, Form, Reply, Request, Stop, Turn};
use longarm_protocol::{Note, Result, budget};
use tokio_util::sync::CancellationToken;

use super::{
    activity::{Activity, describe},
    host::Restrictions,
    outside::OutsideCommands,
    permission,
    planning::{self, Verdict},
};
use crate::job::{Job, Steer};

/// An agent with more requests open than this is not read until one is answered.
const MAX_OPEN_REQUESTS: usize = 32;

pub struct Follower<'a> {
    pub job: &'a Arc<Job>,
    pub restrictions: &'a Restrictions,
    pub is_planning: bool,
    /// The job's steers are for this peer, and not for another that it also speaks to.
    pub is_steered: bool,
    /// For a follow-up: a task waits to take over.
    pub superseded: Option<CancellationToken>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Stopped(Stop),
    /// The agent is still at work, and read-only.
    PlanAccepted,
    PlanRejected,
}

enum Answer {
    Reply(Reply),
    Plan(Verdict),
}

impl Follower<'_> {
    pub async fn follow(&self, turn: &mut Turn<'_>, activity: &mut Activity<'_>) -> Result<Ending> {
        let outside = OutsideCommands::default();
        let ending = self.until_end(turn, activity, &outside).await?;
        for line in outside.finish(self.job).await {
            activity.denied(&format!("Run outside the sandbox: {line}"));
        }
        Ok(ending)
    }

    async fn until_end(
        &self,
        turn: &mut Turn<'_>,
        activity: &mut Activity<'_>,
        outside: &OutsideCommands,
    ) -> Result<Ending> {
        let job = self.job;
        let mut requests = FuturesUnordered::new();
        let (mut unheard, mut is_plan_rejected) = (None, false);
        loop {
            let superseded = self.superseded.as_ref().filter(|_| turn.can_be_left());
            let event = tokio::select! {
                biased;
                Some(answered) = requests.next() => {
                    let (request, answer): (Request, _) = answered;
                    match answer {
                        Some(Answer::Reply(reply)) => {
                            if let (Ask::Permission(call), Reply::Deny) = (&request.ask, &reply) {
                                activity.denied(&describe(call, &self.restrictions.workspace.path));
                            }
                            turn.reply(&request, reply);
                        }
                        Some(Answer::Plan(verdict)) => {
                            is_plan_rejected = matches!(verdict, Verdict::Rejected);
                            let is_accepted = matches!(verdict, Verdict::Accepted);
                            turn.reply(&request, if is_accepted { Reply::Allow } else { Reply::Deny });
                            match verdict {
                                Verdict::Accepted if self.is_planning => return Ok(Ending::PlanAccepted),
                                Verdict::Revise(wish) => turn.interrupt(planning::revision(&wish)),
                                _ => {}
                            }
                        }
                        None => {}
                    }
                    continue;
                }
                Steer { text, heard, .. } = job.next_steer(), if self.is_steered && turn.is_listening() => {
                    job.note(Note::new(format!("Told meanwhile: {}", budget::brief(&text, 4_000))));
                    job.list_as_told(&text);
                    turn.steer(text);
                    unheard = Some(heard);
                    continue;
                }
                Some(()) = OptionFuture::from(superseded.map(CancellationToken::cancelled)) => return Ok(Ending::Stopped(Stop::Finished)),
                event = turn.next(), if requests.len() < MAX_OPEN_REQUESTS => event?,
            };
            match event {
                Event::Request(request) => {
                    if let Ask::Plan(plan) = &request.ask {
                        activity.say(&format!("\n\n{plan}\n\n")).await;
                    }
                    requests.push(Box::pin(self.answer_unless_withdrawn(request, outside)));
                }
                Event::Heard(delivery) => drop(unheard.take().map(|heard| heard.send(delivery))),
                Event::End(_) if is_plan_rejected => return Ok(Ending::PlanRejected),
                Event::End(stop) => return Ok(Ending::Stopped(stop)),
                event => activity.record(event).await,
            }
        }
    }

    async fn answer_unless_withdrawn(
        &self,
        request: Request,
        outside: &OutsideCommands,
    ) -> (Request, Option<Answer>) {
        let answer = request.withdrawn.run_until_cancelled(self.answer(&request.ask, outside)).await;
        (request, answer)
    }

    async fn answer(&self, ask: &Ask, outside: &OutsideCommands) -> Answer {
        let Self { job, restrictions, .. } = self;
        Answer::Reply(match ask {
            Ask::Plan(plan) => return Answer::Plan(planning::ask(job, plan).await),
            Ask::Permission(call) if permission::decide(job, restrictions, call).await => Reply::Allow,
            Ask::Permission(_) => Reply::Deny,
            Ask::Form(form) => Reply::Answers(fill(job, form).await),
            Ask::RunOutside(_) if restrictions.read_only => Reply::Outcome("You are read-only.".into()),
            Ask::RunOutside(line) => Reply::Outcome(outside.run(job, &restrictions.workspace, line).await),
        })
    }
}

/// A question that is not answered ends the form.
async fn fill(job: &Job, form: &Form) -> Vec<String> {
    let mut answers = Vec::new();
    for field in &form.fields {
        let judge = field.clone();
        let Some(answer) = job.ask_for_words(&field.text, field.options(), move |it| judge.takes(it)).await
        else {
            break;
        };
        answers.push(answer);
    }
    answers
}
