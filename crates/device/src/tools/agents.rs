//! The tools that start coding agents, talk to them and close them.

use std::{fs::File, io::Seek};

use longarm_agents::Prompt;
use longarm_machine::{
    attachments::Attachments,
    files::{self, Outcome, Target},
};
use longarm_protocol::{
    Access, Code, Fact, Note, Result, budget, refuse,
    tools::{
        AgentClosePeer, AgentCreatePeer, AgentFollowUp, AgentInput, AgentListPeers, AgentSend, AgentSendPeer,
        Delivery, FileParameter, GivenInput, PeerTurn, Resumables, Tool,
    },
};

use super::{AnswerQuery, Query, RunTask, Task};
use crate::{
    agents::{Choices, Destination, Message, NewPeer, Peer},
    blocking::blocking,
    confined::open_local_ports_for_agent,
    lines::Line,
    policy::Workspace,
    uploads,
};

impl RunTask for AgentCreatePeer {
    const IS_CHECKPOINTED: bool = false;

    const NEEDS_AGENT_SLOT: bool = true;

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let Self { agent, model, effort, read_only, resume, .. } = self;
        let peer = Peer { read_only, conversation: resume, ..Peer::default() };
        create(&task, agent, NewPeer { peer, choices: Choices { model, effort }, ..NewPeer::default() }).await
    }
}

impl RunTask for AgentSend {
    const NEEDS_AGENT_SLOT: bool = true;

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let Self {
            message,
            agent,
            model,
            effort,
            read_only,
            resume,
            plan_first,
            local_ports,
            attachments,
            ..
        } = self;
        let attached = attach(&task, Vec::new(), Vec::new(), attachments, !read_only).await?;
        open_local_ports_for_agent(task.job, task.workspace()?, &local_ports, &message).await?;
        let (peer, choices) =
            (Peer { read_only, conversation: resume, ..Peer::default() }, Choices { model, effort });
        create(&task, agent, NewPeer { peer, choices, is_planning: plan_first, output: None }).await?;
        let prompt = prompt(&message, &attached);
        send(&task, Message { prompt, plan_first, ..Message::default() }).await
    }
}

async fn create(
    task: &Task<'_, impl Tool<Output = PeerTurn>>,
    agent: Option<String>,
    new: NewPeer<'_>,
) -> Result<()> {
    let (job, agents, workspace) = (task.job, &task.services.agents, task.workspace()?);
    let agent = match (agent, &new.peer.conversation) {
        (None, Some(conversation)) => agents.holder_of(workspace, conversation).await,
        (stated, _) => stated,
    };
    let (id, agent) = (job.peer_id()?, agents.choose(workspace, agent).await?);
    let peer = Peer { agent: agent.clone(), workspace: workspace.path.clone(), ..new.peer };
    let new = NewPeer { peer, output: Some(&task.output), ..new };
    match new.peer.conversation {
        Some(_) => agents.resume(job, id, new).await?,
        None => agents.open(job, id, new).await?,
    }
    agents.remember_choice(workspace, &agent).await;
    job.fact(Fact::PeerOpened { id, agent, workspace_id: None });
    Ok(())
}

async fn attach(
    task: &Task<'_, impl Tool>,
    files: Vec<String>,
    images: Vec<String>,
    of_chat: Vec<FileParameter>,
    may_write: bool,
) -> Result<Attachments> {
    let mut attached = Attachments::default();
    if !files.is_empty() || !images.is_empty() {
        let (workspace, rules) = (task.workspace()?.clone(), task.job.device.policy.rules());
        attached =
            blocking(move || Attachments::read(Some(&workspace.open()?), &rules.folders(), &files, &images))
                .await?;
    }
    for parameter in of_chat {
        let file = Box::pin(uploads::fetch(task.job, &parameter)).await?;
        let (name, workspace) = (budget::brief(parameter.name(), 1_000), task.workspace()?.clone());
        let saved;
        (attached, saved) = blocking(move || match may_write && Attachments::is_unreadable(&name, &file)? {
            true => save(&workspace, &name, file).map(|path| (attached, Some(path))),
            false => attached.add(&name, &file).map(|()| (attached, None)),
        })
        .await?;
        if let Some(path) = saved {
            task.job.note(Note::new(format!("Saved the attachment as {path}")));
            task.job.tell_peer(vec![format!("The user attached a file, which is saved as {path}. Delete it unless it belongs in the project.")]);
        }
    }
    Ok(attached)
}

/// For a file that a model cannot read, and an agent's tools may. Gives its path, which no other file has.
fn save(workspace: &Workspace, name: &str, mut file: File) -> Result<String> {
    let plain = name.replace(|letter: char| !letter.is_alphanumeric() && !"._-".contains(letter), "_");
    let path = format!("attached-{:08x}-{}", rand::random::<u32>(), budget::tail(&plain, 200));
    file.rewind().expect("a plain file can seek");
    let permit =
        |target: &Target| workspace.access_at(target.path(), Access::Ask).map(|_| !target.is_protected());
    match files::write_from(&workspace.open()?, &path, &mut file, None, &permit)? {
        Outcome::Written(_) => Ok(path),
        Outcome::Withheld(_) => refuse!(NotAllowed, "{name} cannot be saved under that name. Rename it."),
    }
}

fn prompt<'a>(message: &'a str, attached: &'a Attachments) -> Prompt<'a> {
    Prompt { message, files: &attached.files, images: &attached.images, is_command: false }
}

async fn send(task: &Task<'_, impl Tool<Output = PeerTurn>>, message: Message<'_>) -> Result<()> {
    task.services
        .agents
        .turn(task.job, task.job.peer_id()?, &message, Destination::Result(&task.output))
        .await
}

impl RunTask for AgentSendPeer {
    const NEEDS_AGENT_SLOT: bool = true;

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let Self { message, files, images, local_ports, model, effort, plan_first, attachments, .. } = self;
        open_local_ports_for_agent(task.job, task.workspace()?, &local_ports, &message).await?;
        let may_write = !attachments.is_empty() && task.services.agents.may_write(task.job.peer_id()?).await;
        let attached = attach(&task, files, images, attachments, may_write).await?;
        let prompt = prompt(&message, &attached);
        send(&task, Message { prompt, choices: Choices { model, effort }, plan_first, ..Message::default() })
            .await
    }
}

impl RunTask for AgentFollowUp {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        task.services.agents.follow_up(task.job, task.job.peer_id()?, &task.output).await
    }
}

impl RunTask for AgentInput {
    /// The turn's own checkpoint covers it.
    const IS_CHECKPOINTED: bool = false;

    fn line(&self) -> Option<Line> {
        Some(Line::Input(self.task_id))
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (Self { task_id, text, question_id }, job) = (self, task.job);
        let turn = task.services.running.get(task_id).ok_or_else(|| {
            Code::Conflict
                .because("That turn has ended, or has not started. Send the text with agent_send_peer.")
        })?;
        job.release_line();
        let delivered = match question_id {
            Some(question) => turn.answer(question, text).map(|()| Delivery::Answered)?,
            None => turn.steer(job, text).await?,
        };
        task.output.set(GivenInput { turn_task_id: Some(task_id), delivered: Some(delivered) });
        job.advise("The agent has it. Follow its turn with task_status, and turn_task_id as task_id.".into());
        if delivered == Delivery::Steered && turn.waits_for_person() {
            job.advise("It reads this only once its open question or approval is answered.".into());
        }
        Ok(())
    }
}

impl AnswerQuery for AgentListPeers {
    async fn answer(self, query: &mut Query<'_>) -> Result<Resumables> {
        query.services.agents.resumable(query.workspace()?).await
    }
}

impl RunTask for AgentClosePeer {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let id = task.job.peer_id()?;
        task.services.agents.close(task.job, id).await?;
        task.job.fact(Fact::PeerClosed { id });
        Ok(())
    }
}
