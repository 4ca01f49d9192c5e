//! The tasks that talk to a model: in a session, or just once.

use longarm_machine::attachments::Attachments;
use longarm_models::{Counted, Message, Prompt, Reload, Role};
use longarm_protocol::{
    Code, Fact, PeerId, Result, refuse,
    tools::{
        Chat, Compaction, DeletedSessions, ModelAnswer, ModelContext, ModelSetup, SessionCompact,
        SessionDelete, SessionSend, SessionStart, TaskStart,
    },
};
use tokio::sync::RwLockReadGuard;
use tokio_util::sync::CancellationToken;

use super::{RunTask, Task};
use crate::{
    job::Job,
    models::{Models, Request, Session, Turn, attach, show_phase},
};

/// A summary is kept as the answer to this, which every chat template can hold.
const SUMMARY_REQUEST: &str = "Summarise our conversation so far.";

const INCOMPLETE_SUMMARY: &str = "The summary was cut off, or leaves out images. Send again what is missing; session_get with full has every turn.";

/// Held while a task works on a session, so that deleting them all cannot be undone by a turn's last write.
struct InUse<'a> {
    job: &'a Job,
    models: &'a Models,
    deleted: RwLockReadGuard<'a, CancellationToken>,
}

impl<'a> InUse<'a> {
    async fn by(job: &'a Job, models: &'a Models) -> Self {
        Self { job, models, deleted: models.sessions_in_use.read().await }
    }

    /// Drops `work` if the job is stopped or the sessions are deleted.
    async fn run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let deleted =
            || Err(Code::PeerClosed.because("The session was deleted. Start another with session_start."));
        self.deleted.run_until_cancelled(self.job.unless_stopped(work)).await.unwrap_or_else(deleted)
    }

    async fn turn(&self, session: &mut Session, request: Request<'_>) -> Result<()> {
        let turn = self.run(self.models.take_turn(self.job, session, request)).await?;
        session.append(self.models, &turn).await;
        Ok(())
    }

    async fn open(&self, session: &mut Session, title: Option<String>) {
        session.title = title;
        session.save(self.models).await;
        self.job.fact(Fact::PeerOpened { id: session.id, agent: session.model.clone(), workspace_id: None });
    }
}

impl RunTask for SessionStart {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, models) = (task.job, &task.services.models);
        let in_use = InUse::by(job, models).await;
        let (mut session, listed) =
            in_use.run(Session::new(models, job.peer_id()?, &self.model, &self.setup)).await?;
        in_use.run(session.load_model(job, &listed, &self.setup)).await?;
        in_use.open(&mut session, self.title).await;
        task.output.set(ModelAnswer {
            model: Some(session.model),
            context: session.context,
            ..ModelAnswer::default()
        });
        Ok(())
    }
}

impl RunTask for SessionSend {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let Self { message, files, images, reload, include_reasoning, max_output_tokens, .. } = self;
        let (job, models, output) = (task.job, &task.services.models, Some(&task.output));
        let attachments = attach(job, files, images).await?;
        let request =
            Request { words: &message, attachments, reload, include_reasoning, max_output_tokens, output };
        let in_use = InUse::by(job, models).await;
        in_use.turn(&mut Session::get(models, job.peer_id()?).await?, request).await
    }
}

impl RunTask for TaskStart {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let Self { prompt, model, title, setup, files, images, .. } = self;
        let ModelSetup { reload, max_output_tokens, .. } = setup;
        let (job, models, output) = (task.job, &task.services.models, Some(&task.output));
        let attachments = attach(job, files, images).await?;
        let (in_use, id) = (InUse::by(job, models).await, job.peer_id()?);
        let mut session = match model {
            None => Session::get(models, id).await?,
            Some(model) => {
                let mut session = in_use.run(prepare(job, models, id, &model, &setup, &attachments)).await?;
                in_use.open(&mut session, title).await;
                session
            }
        };
        let request = Request {
            words: &prompt,
            attachments,
            reload,
            include_reasoning: false,
            max_output_tokens,
            output,
        };
        in_use.turn(&mut session, request).await
    }
}

impl RunTask for Chat {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let Self { model, prompt, setup, files, images, include_reasoning } = self;
        let (job, models, output) = (task.job, &task.services.models, Some(&task.output));
        let (attachments, reload) = (attach(job, files, images).await?, setup.reload);
        let mut unsaved = job
            .unless_stopped(prepare(job, models, PeerId::generate(), &model, &setup, &attachments))
            .await?;
        let request = Request {
            words: &prompt,
            attachments,
            reload,
            include_reasoning,
            max_output_tokens: None,
            output,
        };
        job.unless_stopped(models.take_turn(job, &mut unsaved, request)).await.map(drop)
    }
}

/// A session whose first turn follows at once, and will load the model unless a context is insisted on.
async fn prepare(
    job: &Job,
    models: &Models,
    id: PeerId,
    model: &str,
    setup: &ModelSetup,
    attachments: &Attachments,
) -> Result<Session> {
    let (mut session, listed) = Session::new(models, id, model, setup).await?;
    listed.model.check_images(!attachments.images.is_empty())?;
    if setup.context_length.is_some() {
        session.load_model(job, &listed, setup).await?;
    }
    Ok(session)
}

impl RunTask for SessionCompact {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, models) = (task.job, &task.services.models);
        let in_use = InUse::by(job, models).await;
        let mut session = Session::get(models, job.peer_id()?).await?;
        if session.turns == 0 {
            refuse!(InvalidArgument, "This session has no turns to compact. Send it a message first.");
        }
        let (server, mut history) = (session.server(models)?, session.history(models).await?);
        history.retain(|message| message.role != Role::System);
        let (instructions, mut listen) = (self.instructions.as_deref(), show_phase(job));
        let summary = in_use
            .run(server.summarise(&session.key, &history, instructions, &session.settings, &mut listen))
            .await?;

        let message = Message::new(Role::User, SUMMARY_REQUEST);
        let turn =
            Turn { message, words_start: 0, attached: Vec::new(), answer: summary.text, cut: summary.cut };
        let messages = session.messages(vec![turn.clone()]);
        let next = Prompt {
            messages: &messages,
            counted: Counted::default(),
            settings: &session.settings,
            reload: Reload::Never,
        };
        let estimate =
            ModelContext { used: next.likely_tokens().into(), size: summary.size.into(), estimated: true };
        let before = session.context.replace(estimate);
        session.counted = Counted::default();
        session.chapter += 1;
        session.append(models, &turn).await;

        job.say(&turn.answer).await;
        let saw_images = history.iter().any(|message| !message.images.is_empty());
        let summary = ModelAnswer {
            context: session.context,
            cut_off: turn.cut,
            warning: (turn.cut.is_some() || saw_images).then(|| INCOMPLETE_SUMMARY.into()),
            ..ModelAnswer::default()
        };
        task.output.set(Compaction { summary, used_before: before.map(|context| context.used) });
        Ok(())
    }
}

impl RunTask for SessionDelete {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, models) = (task.job, &task.services.models);
        let mut alone = None;
        let sessions = match self.session_id {
            Some(id) => Vec::from_iter(Session::find(models, id).await?),
            None => {
                models.sessions_in_use.read().await.cancel();
                **alone.insert(models.sessions_in_use.write().await) = CancellationToken::new();
                Session::all(models).await?.into_iter().filter(|session| !session.serves_peer).collect()
            }
        };
        job.device.journal.write(sessions.iter().flat_map(Session::deletion).collect()).await;
        sessions.iter().for_each(|session| job.fact(Fact::PeerClosed { id: session.id }));
        task.output.set(DeletedSessions { deleted: Some(sessions.len()) });
        Ok(())
    }
}
