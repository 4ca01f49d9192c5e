//! Reduces an argument type to a flat list of parameters, which is both what hosts are shown and what calls are
//! checked against. Nothing outside the subset of JSON Schema that every host accepts can be expressed in it.

use longarm_protocol::{Fields, fields};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

pub struct Parameter {
    pub name: String,
    pub description: Option<String>,
    pub kind: Kind,
    pub required: bool,
}

pub enum Kind {
    Text,
    Id,
    Choice(Vec<String>),
    Integer { minimum: i64 },
    Number,
    Boolean,
    Texts,
    Object,
}

impl Kind {
    pub fn json_type(&self) -> &'static str {
        match self {
            Self::Text | Self::Id | Self::Choice(_) => "string",
            Self::Integer { .. } => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Texts => "array",
            Self::Object => "object",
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
            (Some("array"), _) if schema["items"]["type"] == "string" => Self::Texts,
            (Some("object"), _) => Self::Object,
            _ => panic!(
                "the argument {name} has a type that some hosts refuse (an enum's variants must have no doc comments)"
            ),
        }
    }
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
            required: schema["required"]
                .as_array()
                .is_some_and(|required| required.iter().any(|other| other == name)),
        });
    (description(&schema).unwrap_or_default(), parameters.collect())
}

pub fn publish(parameters: &[Parameter]) -> Fields {
    let property = |parameter: &Parameter| {
        Value::Object(fields! {
            "type": parameter.kind.json_type(),
            "enum": if let Kind::Choice(choices) = &parameter.kind { Some(choices) } else { None },
            "items": matches!(parameter.kind, Kind::Texts).then(|| json!({ "type": "string" })),
            "description": parameter.description,
        })
    };
    let required: Vec<_> =
        parameters.iter().filter(|parameter| parameter.required).map(|parameter| &parameter.name).collect();
    fields! {
        "type": "object",
        "properties": parameters.iter().map(|parameter| (parameter.name.clone(), property(parameter))).collect::<Fields>(),
        "required": (!required.is_empty()).then_some(required),
    }
}
