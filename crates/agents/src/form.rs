//! An agent's form, as questions that a person answers one at a time, in words.

use serde_json::{Map, Value, json};

use crate::acp::messages::items;

const MAX_FIELDS: usize = 20;

/// After a field's name, these name the one that takes the person's own words instead.
const OWN_WORDS: [&str; 2] = ["_note", "_custom"];

/// Codex's choice for an answer that is in such a field.
const OTHER: &str = "None of the above";

pub struct Form {
    pub fields: Vec<Field>,
}

#[derive(Clone)]
pub struct Field {
    pub text: String,
    /// `None` for a form that only asks for a yes.
    name: Option<String>,
    kind: String,
    choices: Vec<Choice>,
    own_words: Option<String>,
    has_other: bool,
}

#[derive(Clone)]
struct Choice {
    label: String,
    description: Option<String>,
    value: Value,
}

impl Form {
    /// Takes the parameters of `elicitation/create`.
    pub fn read(params: &Value) -> Self {
        let (message, none) = (params["message"].as_str().unwrap_or_default(), Map::new());
        let all = params["requestedSchema"]["properties"].as_object().unwrap_or(&none);
        let is_companion = |name: &str| {
            OWN_WORDS.iter().any(|end| name.strip_suffix(end).is_some_and(|it| all.contains_key(it)))
        };
        let field = |(name, schema): (&String, &Value)| Field {
            name: Some(name.clone()),
            own_words: OWN_WORDS.iter().map(|end| format!("{name}{end}")).find(|it| all.contains_key(it)),
            ..Field::read(message, schema)
        };
        let mut fields: Vec<_> =
            all.iter().filter(|(name, _)| !is_companion(name)).take(MAX_FIELDS).map(field).collect();
        if fields.is_empty() {
            fields.push(Field::read(message, &json!({ "type": "boolean" })));
        }
        Self { fields }
    }

    pub fn result(&self, answers: &[String]) -> Value {
        let mut content = Map::new();
        let mut is_accepted = !answers.is_empty();
        for (field, answer) in self.fields.iter().zip(answers) {
            let value = field.value(answer);
            match (&field.name, value, &field.own_words) {
                (None, value, _) => is_accepted = value == Some(true.into()),
                (Some(name), Some(value), _) => drop(content.insert(name.clone(), value)),
                (Some(name), None, own_words) => {
                    content.extend(field.has_other.then(|| (name.clone(), OTHER.into())));
                    content.insert(own_words.as_ref().unwrap_or(name).clone(), answer.as_str().into());
                }
            }
        }
        if is_accepted {
            json!({ "action": "accept", "content": content })
        } else {
            json!({ "action": "decline" })
        }
    }
}

impl Field {
    fn read(message: &str, schema: &Value) -> Self {
        let kind = schema["type"].as_str().unwrap_or_default().to_owned();
        let mut choices = choices(if kind == "array" { &schema["items"] } else { schema });
        let has_other = choices.pop_if(|last| last.label == OTHER).is_some();

        // Codex puts the question in the title, and Claude Code in the description or the message.
        let parts = [schema["title"].as_str(), schema["description"].as_str(), Some(message)]
            .map(Option::unwrap_or_default);
        let mut text = match parts.iter().find(|part| part.trim_end().ends_with('?')) {
            Some(question) => (*question).to_owned(),
            None => Vec::from_iter([parts[2], parts[0], parts[1]].into_iter().filter(|it| !it.is_empty()))
                .join("\n\n"),
        };
        let explained =
            choices.iter().filter_map(|it| Some(format!("\n- {}: {}", it.label, it.description.as_ref()?)));
        let explained: String = explained.collect();
        if !explained.is_empty() {
            text = format!("{text}\n{explained}");
        }
        if kind == "array" {
            text += "\n\nFor several, put commas between them.";
        }
        Self { text, name: None, kind, choices, own_words: None, has_other }
    }

    pub fn options(&self) -> Vec<String> {
        self.choices.iter().map(|choice| choice.label.clone()).collect()
    }

    pub fn takes(&self, answer: &str) -> bool {
        self.own_words.is_some() || self.value(answer).is_some()
    }

    fn value(&self, answer: &str) -> Option<Value> {
        let chosen = |word: &str| {
            let word = word.trim().to_lowercase();
            let is_named = |choice: &&Choice| {
                let label = choice.label.trim().to_lowercase();
                label == word || label.strip_suffix(" (recommended)") == Some(&word)
            };
            Some(self.choices.iter().find(is_named)?.value.clone())
        };
        match self.kind.as_str() {
            "array" if self.choices.is_empty() => Some(answer.split(',').map(str::trim).collect()),
            "array" => {
                chosen(answer).map(|only| json!([only])).or_else(|| answer.split(',').map(chosen).collect())
            }
            _ if !self.choices.is_empty() || self.has_other => chosen(answer),
            "integer" => answer.trim().parse::<i64>().ok().map(Into::into),
            "number" => serde_json::Number::from_f64(answer.trim().parse().ok()?).map(Into::into),
            _ => Some(answer.into()),
        }
    }
}

fn choices(schema: &Value) -> Vec<Choice> {
    let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let plain = |label: String, value: Value| Choice { label, description: None, value };
    if schema["type"] == "boolean" {
        return vec![plain("Yes".into(), true.into()), plain("No".into(), false.into())];
    }
    let titled = items(&schema["oneOf"]).chain(items(&schema["anyOf"])).filter_map(|choice| {
        let label = text(&choice["title"]).or_else(|| text(&choice["const"]))?;
        Some(Choice { label, description: text(&choice["description"]), value: choice["const"].clone() })
    });
    titled
        .chain(items(&schema["enum"]).filter_map(|value| Some(plain(text(value)?, value.clone()))))
        .collect()
}
