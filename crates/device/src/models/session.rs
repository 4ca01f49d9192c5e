//! A conversation with a model, and how the journal keeps it. The server keeps nothing.

use std::sync::Arc;

use longarm_models::{Counted, Cut, Listed, Message, Role, Server, Settings};
use longarm_protocol::{
    Code, PeerId, Result,
    tools::{ModelContext, ModelSetup},
};
use serde::{Deserialize, Serialize};

use super::{Defaults, Models, show_phase};
use crate::{job::Job, journal::Change};

const SESSIONS: &str = "model sessions";

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub id: PeerId,
    /// It stands in for the agent of a peer, and is not one of the caller's model sessions.
    pub serves_peer: bool,
    pub title: Option<String>,
    /// As `list_models` names it.
    pub model: String,
    pub key: String,
    pub server: String,
    pub system_prompt: Option<String>,
    pub settings: Settings,
    pub context: Option<ModelContext>,
    pub counted: Counted,
    /// All that it has had, summaries among them.
    pub turns: u32,
    /// Each compaction begins a new chapter, and the model reads only the last.
    pub chapter: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Turn {
    /// As the model read it: the attached files, then the caller's words.
    pub message: Message,
    pub words_start: usize,
    pub attached: Vec<String>,
    pub answer: String,
    pub cut: Option<Cut>,
}

impl Session {
    /// Checks the model and the settings. Nothing is stored or loaded yet.
    pub async fn new(models: &Models, id: PeerId, model: &str, setup: &ModelSetup) -> Result<(Self, Listed)> {
        let listed = models.fleet()?.find(model).await?;
        let asked = Settings {
            context_length: setup.context_length,
            temperature: setup.temperature,
            max_output_tokens: setup.max_output_tokens,
            reasoning: setup.reasoning,
            integrations: setup.integrations.clone(),
        };
        let settings = asked.or(&Defaults::of(&listed).get(models).await?);
        listed.server.check(&listed.model, &settings)?;
        let session = Self {
            id,
            serves_peer: false,
            title: None,
            model: listed.name.clone(),
            key: listed.model.key.clone(),
            server: listed.server.address.base().to_owned(),
            system_prompt: setup.system_prompt.clone(),
            settings,
            context: None,
            counted: Counted::default(),
            turns: 0,
            chapter: 0,
        };
        Ok((session, listed))
    }

    /// Loads its model. A context that the caller asked for is insisted on; a default is not.
    pub async fn load_model(&mut self, job: &Job, listed: &Listed, setup: &ModelSetup) -> Result<()> {
        let insists = setup.context_length.is_some() || setup.reload || listed.model.loaded().is_none();
        let context_length = self.settings.context_length.filter(|_| insists);
        let (instance, _) =
            listed.server.load(&self.key, context_length, setup.reload, &mut show_phase(job)).await?;
        self.settings.context_length.get_or_insert(instance.context_length);
        self.context = Some(ModelContext::counted(0_u32, instance.context_length));
        Ok(())
    }

    pub async fn find(models: &Models, id: PeerId) -> Result<Option<Self>> {
        models.device.journal.get(SESSIONS, id).await
    }

    pub async fn get(models: &Models, id: PeerId) -> Result<Self> {
        Self::find(models, id).await?.ok_or_else(|| {
            Code::PeerLost.because(
                "The computer has no such model session: it never started, or was deleted. Start another with session_start.",
            )
        })
    }

    pub async fn all(models: &Models) -> Result<Vec<Self>> {
        models.device.journal.list(SESSIONS).await
    }

    pub fn server(&self, models: &Models) -> Result<Arc<Server>> {
        models.fleet()?.at(&self.server)
    }

    pub async fn chapter(&self, models: &Models, chapter: u32) -> Result<Vec<Turn>> {
        models.device.journal.list(self.collection(chapter)).await
    }

    /// What the model reads before the next message.
    pub async fn history(&self, models: &Models) -> Result<Vec<Message>> {
        let turns = if self.turns == 0 { Vec::new() } else { self.chapter(models, self.chapter).await? };
        Ok(self.messages(turns))
    }

    pub fn messages(&self, turns: Vec<Turn>) -> Vec<Message> {
        let system = self.system_prompt.iter().map(|prompt| Message::new(Role::System, prompt));
        let turns =
            turns.into_iter().flat_map(|turn| [turn.message, Message::new(Role::Assistant, turn.answer)]);
        system.chain(turns).collect()
    }

    pub async fn save(&self, models: &Models) {
        models.device.journal.write(vec![Change::put(SESSIONS, self.id, self)]).await;
    }

    /// Stores the turn and the session together.
    pub async fn append(&mut self, models: &Models, turn: &Turn) {
        self.turns += 1;
        let turn = Change::put(self.collection(self.chapter), format!("{:010}", self.turns), turn);
        models.device.journal.write(vec![turn, Change::put(SESSIONS, self.id, self)]).await;
    }

    pub fn deletion(&self) -> impl Iterator<Item = Change> {
        let chapters = (0..=self.chapter).map(|chapter| Change::clear(self.collection(chapter)));
        chapters.chain([Change::delete(SESSIONS, self.id)])
    }

    fn collection(&self, chapter: u32) -> String {
        format!("model turns {} {chapter}", self.id)
    }
}
