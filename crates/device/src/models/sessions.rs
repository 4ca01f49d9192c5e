//! The tasks that talk to a model: in a session, for a peer, or just once.

use std::sync::Arc;

use longarm_machine::attachments::Attachments;
use longarm_models::{Counted, Message, Prompt, Reload, Role};
use longarm_protocol::{
    Code, Fact, PeerId, Result, fields, refuse,
    tools::{Chat, ModelSetup, SessionCompact, SessionDelete, SessionSend, SessionStart, TaskStart},
};
use tokio::sync::RwLockReadGuard;
use tokio_util::sync::CancellationToken;

use super::{
    session::{Context, Session, Turn},
    show_phase,
    turn::{self, Request, attach},
};
use crate::{daemon::Daemon, tasks::Job};

/// A summary is kept as the answer to this, which every chat template can hold.
const SUMMARY_REQUEST: &str = "Summarise our conversation so far.";

/// Held while a task works on a session, so that deleting them all cannot be undone by a turn's last write.
struct InUse<'a>(&'a Job, RwLockReadGuard<'a, CancellationToken>);

impl<'a> InUse<'a> {
    async fn by(job: &'a Job) -> Self {
        Self(job, job.daemon.models.sessions_in_use.read().await)
    }

    /// Drops `work` if the job is stopped or the sessions are deleted.
    async fn run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let deleted =
            || Err(Code::PeerClosed.because("The session was deleted. Start another with session_start."));
        self.1.run_until_cancelled(self.0.unless_stopped(work)).await.unwrap_or_else(deleted)
    }

    async fn turn(&self, session: &mut Session, request: Request<'_>) -> Result<()> {
        let turn = self.run(turn::take(self.0, session, request)).await?;
        session.append(&self.0.daemon, &turn).await;
        Ok(())
    }

    async fn open(&self, session: &mut Session, title: Option<String>) {
        session.title = title;
        session.save(&self.0.daemon).await;
        self.0.fact(Fact::PeerOpened { id: session.id, agent: session.model.clone(), workspace_id: None });
    }
}

pub async fn start(job: Arc<Job>, arguments: SessionStart) -> Result<()> {
    let (in_use, setup) = (InUse::by(&job).await, &arguments.setup);
    let (mut session, listed) =
        in_use.run(Session::new(&job.daemon, job.peer_id()?, &arguments.model, setup)).await?;
    in_use.run(session.load_model(&job, &listed, setup)).await?;
    in_use.open(&mut session, arguments.title).await;
    job.set(fields! { "model": session.model, "context": session.context });
    Ok(())
}

pub async fn send(job: Arc<Job>, arguments: SessionSend) -> Result<()> {
    let SessionSend { message, files, images, reload, include_reasoning, max_output_tokens, .. } = arguments;
    let attachments = attach(&job, files, images).await?;
    let request =
        Request { words: &message, attachments, reload, include_reasoning, max_output_tokens, quiet: false };
    let in_use = InUse::by(&job).await;
    in_use.turn(&mut Session::get(&job.daemon, job.peer_id()?).await?, request).await
}

pub async fn start_task(job: Arc<Job>, arguments: TaskStart) -> Result<()> {
    let TaskStart { prompt, model, title, setup, files, images, .. } = arguments;
    let ModelSetup { reload, max_output_tokens, .. } = setup;
    let attachments = attach(&job, files, images).await?;
    let (in_use, id) = (InUse::by(&job).await, job.peer_id()?);
    let mut session = match model {
        None => Session::get(&job.daemon, id).await?,
        Some(model) => {
            let mut session = in_use.run(prepare(&job, id, &model, &setup, &attachments)).await?;
            in_use.open(&mut session, title).await;
            session
        }
    };
    in_use
        .turn(
            &mut session,
            Request { words: &prompt, attachments, reload, max_output_tokens, ..Request::default() },
        )
        .await
}

pub async fn chat(job: Arc<Job>, arguments: Chat) -> Result<()> {
    let Chat { model, prompt, setup, files, images, include_reasoning } = arguments;
    let attachments = attach(&job, files, images).await?;
    let mut unsaved =
        job.unless_stopped(prepare(&job, PeerId::generate(), &model, &setup, &attachments)).await?;
    let request = Request {
        words: &prompt,
        attachments,
        reload: setup.reload,
        include_reasoning,
        ..Request::default()
    };
    job.unless_stopped(turn::take(&job, &mut unsaved, request)).await.map(drop)
}

/// A session whose first turn follows at once, and will load the model unless a context is insisted on.
async fn prepare(
    job: &Job,
    id: PeerId,
    model: &str,
    setup: &ModelSetup,
    attachments: &Attachments,
) -> Result<Session> {
    let (mut session, listed) = Session::new(&job.daemon, id, model, setup).await?;
    listed.model.check_images(!attachments.images.is_empty())?;
    if setup.context_length.is_some() {
        session.load_model(job, &listed, setup).await?;
    }
    Ok(session)
}

pub async fn compact(job: Arc<Job>, arguments: SessionCompact) -> Result<()> {
    let (in_use, daemon) = (InUse::by(&job).await, &job.daemon);
    let mut session = Session::get(daemon, job.peer_id()?).await?;
    if session.turns == 0 {
        refuse!(InvalidArgument, "This session has no turns to compact. Send it a message first.");
    }
    let (server, mut history) = (session.server(daemon)?, session.history(daemon).await?);
    history.retain(|message| message.role != Role::System);
    let (instructions, mut listen) = (arguments.instructions.as_deref(), show_phase(&job));
    let summary = in_use
        .run(server.summarise(&session.key, &history, instructions, &session.settings, &mut listen))
        .await?;

    let message = Message::new(Role::User, SUMMARY_REQUEST);
    let turn = Turn { message, words_start: 0, attached: Vec::new(), answer: summary.text, cut: summary.cut };
    let messages = session.messages(vec![turn.clone()]);
    let next = Prompt {
        messages: &messages,
        counted: Counted::default(),
        settings: &session.settings,
        reload: Reload::Never,
    };
    let before =
        session.context.replace(Context { used: next.likely_tokens(), size: summary.size, estimated: true });
    session.counted = Counted::default();
    session.chapter += 1;
    session.append(daemon, &turn).await;

    job.say(&turn.answer).await;
    let saw_images = history.iter().any(|message| !message.images.is_empty());
    job.set(fields! {
        "context": session.context,
        "used_before": before.map(|context| context.used),
        "cut_off": turn.cut,
        "warning": (turn.cut.is_some() || saw_images).then_some(
            "The summary was cut off, or leaves out images. Send again what is missing; session_get with full has every turn."
        ),
    });
    Ok(())
}

pub async fn delete(job: Arc<Job>, arguments: SessionDelete) -> Result<()> {
    let daemon = &job.daemon;
    let mut alone = None;
    let sessions = match arguments.session_id {
        Some(id) => Vec::from_iter(Session::find(daemon, id).await?),
        None => {
            daemon.models.sessions_in_use.read().await.cancel();
            **alone.insert(daemon.models.sessions_in_use.write().await) = CancellationToken::new();
            Session::all(daemon).await?.into_iter().filter(|session| !session.serves_peer).collect()
        }
    };
    daemon.journal.write(sessions.iter().flat_map(Session::deletion).collect()).await;
    sessions.iter().for_each(|session| job.fact(Fact::PeerClosed { id: session.id }));
    job.set(fields! { "deleted": sessions.len() });
    Ok(())
}

/// Makes `model` the runtime of an agent peer.
pub async fn open_peer(job: &Job, id: PeerId, model: &str) -> Result<()> {
    let (mut session, _) =
        job.unless_stopped(Session::new(&job.daemon, id, model, &ModelSetup::default())).await?;
    session.serves_peer = true;
    session.save(&job.daemon).await;
    Ok(())
}

/// One turn of such a peer. With `shown`, the answer is also the job's output.
pub async fn peer_turn(
    job: &Job,
    id: PeerId,
    message: &str,
    attachments: Attachments,
    shown: bool,
) -> Result<String> {
    let mut session = Session::get(&job.daemon, id).await?;
    let request = Request { words: message, attachments, quiet: !shown, ..Request::default() };
    let turn =
        job.unless_stopped(turn::take(job, &mut session, request)).await.map_err(|error| {
            match error.code {
                Code::ContextOverflow => error
                    .code
                    .because(format!("{error} For a peer, session_compact does not apply: start a new one.")),
                _ => error,
            }
        })?;
    session.append(&job.daemon, &turn).await;
    Ok(turn.answer)
}

/// Forgets such a peer, if it is one.
pub async fn close_peer(daemon: &Daemon, id: PeerId) -> Result<()> {
    if let Some(session) = Session::find(daemon, id).await? {
        daemon.journal.write(session.deletion().collect()).await;
    }
    Ok(())
}
