//! Reduces an argument type to a flat list of parameters, which is both what hosts are shown and what calls are
//! checked against. Nothing outside the subset of JSON Schema that every host accepts can be expressed in it.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::Deserialize;
use serde_json::{Value, json};

use super::rules::{self, Rule};

pub struct Parameter {
    pub name: String,
    pub description: Option<String>,
    pub kind: Kind,
    pub required: bool,
    pub rule: Rule,
    /// For text that is stored and listed again.
    pub max_bytes: Option<usize>,
}

pub enum Kind {
    Text,
    Id,
    Choice(Vec<String>),
    Integer {
        minimum: i64,
    },
    Number,
    Boolean,
    Texts,
    Ids,
    Ports,
    Object,
    /// A [`FileParameter`](super::FileParameter), and a list of them.
    File,
    Files,
}

impl Kind {
    pub fn json_type(&self) -> &'static str {
        match self {
            Self::Text | Self::Id | Self::Choice(_) => "string",
            Self::Integer { .. } => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Texts | Self::Ids | Self::Ports | Self::Files => "array",
            Self::Object | Self::File => "object",
        }
    }

    fn of(name: &str, schema: &Value) -> Self {
        // An optional field's type is a list with "null" last.
        match (schema["type"].as_str().or(schema["type"][0].as_str()), schema["enum"].as_array()) {
            (_, Some(choices)) => {
                Self::Choice(choices.iter().filter_map(Value::as_str).map(Into::into).collect())
            }
            (Some("string"), _) if schema["format"] == "uuid" => Self::Id,
            (Some("string"), _) => Self::Text,
            (Some("integer"), _) => Self::Integer { minimum: schema["minimum"].as_i64().unwrap_or(i64::MIN) },
            (Some("number"), _) => Self::Number,
            (Some("boolean"), _) => Self::Boolean,
            (Some("array"), _) if schema["items"]["format"] == "uuid" => Self::Ids,
            (Some("array"), _) if schema["items"]["type"] == "string" => Self::Texts,
            (Some("array"), _) if schema["items"]["format"] == "uint16" => Self::Ports,
            (Some("array"), _) if is_file(&schema["items"]) => Self::Files,
            (Some("object"), _) if is_file(schema) => Self::File,
            (Some("object"), _) => Self::Object,
            _ => panic!(
                "the argument {name} has a type that some hosts refuse (an enum's variants must have no doc comments)"
            ),
        }
    }
}

fn is_file(schema: &Value) -> bool {
    schema["properties"].get("download_url").is_some()
}

/// ChatGPT takes a file parameter only if it is declared with exactly these.
fn file_schema() -> Value {
    let text = json!({ "type": "string" });
    json!({
        "type": "object",
        "properties": { "download_url": text, "file_id": text, "mime_type": text, "file_name": text },
        "required": ["download_url", "file_id"],
    })
}

/// The type's description, and its parameters.
pub fn describe<T: JsonSchema>() -> (String, Vec<Parameter>) {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    let description = |schema: &Value| {
        Some(schema["description"].as_str()?.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let parameters =
        schema["properties"].as_object().into_iter().flatten().map(|(name, property)| Parameter {
            name: name.clone(),
            description: description(property),
            kind: Kind::of(name, property),
            rule: Rule::deserialize(&property[rules::KEYWORD]).unwrap_or_default(),
            max_bytes: property["maxLength"].as_u64().map(|most| most as usize),
            required: schema["required"]
                .as_array()
                .is_some_and(|required| required.iter().any(|other| other == name)),
        });
    (description(&schema).unwrap_or_default(), parameters.collect())
}

/// The `inputSchema` that hosts are shown.
pub fn publish(parameters: &[Parameter]) -> Value {
    let mut schema = json!({ "type": "object", "properties": {} });
    for Parameter { name, description, kind, .. } in parameters {
        let property = &mut schema["properties"][name];
        property["type"] = kind.json_type().into();
        match kind {
            Kind::Choice(choices) => property["enum"] = json!(choices),
            Kind::Texts | Kind::Ids => property["items"] = json!({ "type": "string" }),
            Kind::Ports => property["items"] = json!({ "type": "integer" }),
            Kind::File => *property = file_schema(),
            Kind::Files => property["items"] = file_schema(),
            _ => {}
        }
        if let Some(description) = description {
            property["description"] = json!(description);
        }
    }
    let required: Vec<_> =
        parameters.iter().filter(|parameter| parameter.required).map(|parameter| &parameter.name).collect();
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}
