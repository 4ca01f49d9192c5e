//! A conversation's model and effort: what the agent offers, and what is in force.

use longarm_protocol::{AgentChoices, Code, Result, budget};
use serde_json::{Value, json};

use crate::{Conversation, acp::messages::items};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Knob {
    Model,
    Effort,
}

/// As the agent last described them.
#[derive(Default)]
pub(crate) struct Knobs {
    options: Value,
    /// From an agent that has no options, and lists its models apart.
    models: Value,
    /// What we set each to, as the caller spelt it.
    set_to: [Option<String>; 2],
}

impl Knob {
    fn name(self) -> &'static str {
        if self == Self::Model { "model" } else { "effort" }
    }

    fn is(self, option: &Value) -> bool {
        option["id"] == self.name()
            || option["category"] == if self == Self::Model { "model" } else { "thought_level" }
    }
}

impl Knobs {
    /// Takes the answer that opened a conversation.
    pub fn of(session: &mut Value) -> Self {
        let mut take = |name| session.get_mut(name).map(Value::take).unwrap_or_default();
        Self { options: take("configOptions"), models: take("models"), ..Self::default() }
    }

    pub fn update(&mut self, options: Value) {
        if items(&options).next().is_some() {
            self.options = options;
        }
    }

    pub fn current(&self, knob: Knob) -> Option<&str> {
        match self.option(knob) {
            Some(option) => option["currentValue"].as_str(),
            None => self.models["currentModelId"].as_str().filter(|_| knob == Knob::Model),
        }
    }

    pub fn ids(&self, knob: Knob) -> Vec<String> {
        self.choices(knob).map(|(id, _)| id.to_owned()).collect()
    }

    fn option(&self, knob: Knob) -> Option<&Value> {
        items(&self.options).find(|option| knob.is(option))
    }

    /// Each with its name.
    fn choices(&self, knob: Knob) -> impl Iterator<Item = (&str, &str)> {
        let apart = if knob == Knob::Model { &self.models["availableModels"] } else { &Value::Null };
        let listed = items(self.option(knob).map_or(apart, |option| &option["options"]));
        listed.flat_map(|choice| std::iter::once(choice).chain(items(&choice["options"]))).filter_map(
            |choice| {
                let id = choice["value"].as_str().or(choice["modelId"].as_str())?;
                Some((id, choice["name"].as_str().unwrap_or_default()))
            },
        )
    }

    /// Agents accept more models than they list, so one that is not listed is still tried.
    fn id_of(&self, knob: Knob, wanted: &str) -> String {
        let by_id = self.choices(knob).find(|(id, _)| id.eq_ignore_ascii_case(wanted));
        let found = by_id.or_else(|| self.choices(knob).find(|(_, name)| name.eq_ignore_ascii_case(wanted)));
        found.map_or(wanted, |(id, _)| id).to_owned()
    }

    fn record(&mut self, knob: Knob, wanted: &str, id: String, mut answer: Value) {
        match self.options.as_array_mut().into_iter().flatten().find(|option| knob.is(option)) {
            Some(option) => option["currentValue"] = id.into(),
            None => {
                self.models =
                    json!({ "currentModelId": id, "availableModels": self.models["availableModels"] })
            }
        }
        self.update(answer.get_mut("configOptions").map(Value::take).unwrap_or_default());
        // Another model starts at its own effort.
        self.set_to[knob as usize..].fill(None);
        self.set_to[knob as usize] = Some(wanted.into());
    }
}

impl Conversation {
    pub fn choices(&self) -> AgentChoices {
        let knobs = &self.listener.knobs;
        AgentChoices { models: knobs.ids(Knob::Model), efforts: knobs.ids(Knob::Effort) }
    }

    /// The one that last answered, or else the one that is chosen.
    pub fn model(&self) -> Option<&str> {
        self.listener.answering_model.as_deref().or(self.chosen_model())
    }

    pub fn chosen_model(&self) -> Option<&str> {
        self.listener.knobs.current(Knob::Model)
    }

    pub fn effort(&self) -> Option<&str> {
        self.listener.knobs.current(Knob::Effort)
    }

    /// Whether this process was already given that value.
    pub fn was_set(&self, knob: Knob, value: &str) -> bool {
        self.listener.knobs.set_to[knob as usize].as_deref() == Some(value)
    }

    /// A value that the agent does not take is `invalid_argument`, and changes nothing.
    pub async fn set(&mut self, knob: Knob, wanted: &str) -> Result<()> {
        let (knobs, session) = (&self.listener.knobs, &self.id);
        let id = knobs.id_of(knob, wanted);
        let answer = match (knobs.option(knob), knob) {
            (Some(option), _) => {
                let params = json!({ "sessionId": session, "configId": option["id"], "value": id });
                self.runtime.call("session/set_config_option", params).await?.map_err(|no| no.to_string())
            }
            (None, Knob::Model) => {
                let params = json!({ "sessionId": session, "modelId": id });
                self.runtime.call("session/set_model", params).await?.map_err(|no| no.to_string())
            }
            (None, Knob::Effort) => Err("it has no such setting for this model".into()),
        };
        let answer = answer.map_err(|no| {
            let (agent, name) = (&self.runtime.name, knob.name());
            Code::InvalidArgument.because(format!(
                "The agent {agent} refused the {name} {wanted}: {no}. Leave {name} out, or choose from: [{}].",
                budget::brief(&knobs.ids(knob).join(", "), 4000)
            ))
        })?;
        self.runtime.forget_kept_options();
        self.listener.knobs.record(knob, wanted, id, answer);
        self.listener.answering_model.take_if(|_| knob == Knob::Model);
        Ok(())
    }
}
