//! Forgives the ways in which hosts and models are known to be sloppy, and refuses the rest by name.

use serde_json::Value;
use uuid::Uuid;

use super::{
    rules::Rule,
    schema::{Kind, Parameter},
};
use crate::{Code, Fields, Result, budget, refuse};

/// A parsed value takes hundreds of bytes, however few it was sent in.
const MAX_VALUES: usize = 100_000;

/// A person is asked about each.
const MOST_PORTS: usize = 16;

const MOST_FILES: usize = 20;

/// About how many values `json` holds, without parsing it. Refuses too many.
pub fn count_values(json: &[u8]) -> Result<usize> {
    let (mut bytes, mut in_string, mut values) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    if values > MAX_VALUES {
        refuse!(
            TooLarge,
            "The request is over the limit of {MAX_VALUES} JSON values. Send less, or split it."
        );
    }
    Ok(values)
}

pub fn normalise(parameters: &[Parameter], arguments: Fields, max_bytes: usize) -> Result<Fields> {
    let mut normal = Fields::with_capacity(arguments.len());
    for (name, value) in arguments {
        // A silently dropped `device` would run the work on the wrong computer.
        let Some(parameter) = parameters.iter().find(|parameter| parameter.name == name) else {
            let known: Vec<_> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
            refuse!(
                InvalidArgument,
                "Unknown argument {:?}. This tool takes: {}.",
                budget::brief(&name, 160),
                known.join(", ")
            );
        };
        if is_absent(parameter, &value) {
            continue;
        }
        if let Some(json) = value.as_str().filter(|_| !matches!(parameter.kind, Kind::Text)) {
            count_values(json.as_bytes())?;
        }
        let value = coerce(parameter, value).ok_or_else(|| {
            Code::InvalidArgument.because(format!("{name} must be {}.", expected(parameter)))
        })?;
        check(parameter, &value, max_bytes)?;
        if parameter.rule != Rule::Positive || value.as_f64() != Some(0.0) {
            normal.insert(name, value);
        }
    }
    match parameters.iter().find(|parameter| parameter.required && !normal.contains_key(&parameter.name)) {
        Some(missing) => {
            refuse!(InvalidArgument, "{} is required. Pass {}.", missing.name, expected(missing))
        }
        None => Ok(normal),
    }
}

fn is_absent(parameter: &Parameter, value: &Value) -> bool {
    match (value, &parameter.kind, parameter.rule) {
        (Value::Null, ..) => true,
        _ if parameter.required => false,
        (Value::String(_), Kind::Text, Rule::Content) => false,
        (Value::Object(file), Kind::File, _) => file.values().all(|part| part.is_null() || part == ""),
        (Value::String(text), Kind::Text, Rule::Verbatim) => text.is_empty(),
        (Value::String(text), Kind::Text, Rule::Plain | Rule::CommandLine) => {
            text.is_empty() || text.trim() == "null"
        }
        (Value::String(text), ..) => matches!(text.trim(), "" | "null"),
        _ => false,
    }
}

fn coerce(parameter: &Parameter, value: Value) -> Option<Value> {
    let value = match (&parameter.kind, value) {
        (Kind::Text, Value::Number(number)) => number.to_string().into(),
        (Kind::Text, Value::String(text)) if parameter.rule == Rule::Label => text.trim().into(),
        (Kind::Text, value) => value,
        (Kind::Id | Kind::Choice(_), Value::String(text)) => text.trim().into(),
        (Kind::Boolean, Value::String(text)) => text.trim().to_ascii_lowercase().parse::<bool>().ok()?.into(),
        (Kind::Texts | Kind::Ids, Value::String(text)) => {
            serde_json::from_str::<Vec<String>>(&text).unwrap_or_else(|_| vec![text]).into()
        }
        (_, Value::String(text)) => serde_json::from_str(&text).ok()?,
        (_, value) => value,
    };
    let id = |id: &Value| Some(id.as_str()?.trim()).filter(|id| Uuid::try_parse(id).is_ok()).map(Value::from);
    match (&parameter.kind, value) {
        (Kind::Id, value) => id(&value),
        (Kind::Ids, Value::Array(items)) => items.iter().map(id).collect(),
        (Kind::Ports, Value::Array(items)) if items.len() <= MOST_PORTS => items.iter().map(port).collect(),
        (Kind::Ports, one) => Some([port(&one)?].into()),
        (Kind::Choice(choices), Value::String(choice)) => choices.contains(&choice).then_some(choice.into()),
        (Kind::Integer { minimum }, Value::Number(number)) => number
            .as_f64()
            .filter(|number| number.fract() == 0.0 && *number >= *minimum as f64)
            .map(|number| (number as i64).into()),
        (Kind::Texts, Value::Array(items)) => items.iter().all(Value::is_string).then_some(items.into()),
        (Kind::File, value) => file(value),
        (Kind::Files, Value::Array(items)) if items.len() <= MOST_FILES => {
            items.into_iter().map(file).collect()
        }
        (Kind::Files, one) => Some([file(one)?].into()),
        (Kind::Object, mut object @ Value::Object(_)) => {
            // The order of keys must not make a retry look like another operation.
            object.sort_all_objects();
            Some(object)
        }
        (Kind::Text, value @ Value::String(_))
        | (Kind::Number, value @ Value::Number(_))
        | (Kind::Boolean, value @ Value::Bool(_)) => Some(value),
        _ => None,
    }
}

fn port(value: &Value) -> Option<Value> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (number.fract() == 0.0 && (1.0..=u16::MAX.into()).contains(&number)).then(|| (number as u16).into())
}

fn file(value: Value) -> Option<Value> {
    Some(value).filter(|file| file["download_url"].is_string())
}

fn expected(parameter: &Parameter) -> String {
    match &parameter.kind {
        Kind::Text => "a string".into(),
        Kind::Id => "an id exactly as an earlier result gave it (list_devices is the place to start)".into(),
        Kind::Choice(choices) => format!("one of: {}", choices.join(", ")),
        Kind::Integer { minimum: i64::MIN } => "a whole number".into(),
        Kind::Integer { minimum } => format!("a whole number, {minimum} or more"),
        Kind::Number => "a number".into(),
        Kind::Boolean => "true or false".into(),
        Kind::Texts => "a list of strings".into(),
        Kind::Ids => "a list of ids, exactly as earlier results gave them".into(),
        Kind::Ports => format!("a list of at most {MOST_PORTS} port numbers, each from 1 to 65535"),
        Kind::Object => "an object".into(),
        Kind::File => "a file of the chat, as an object with download_url and file_id".into(),
        Kind::Files => {
            format!(
                "a list of at most {MOST_FILES} files of the chat, each an object with download_url and file_id"
            )
        }
    }
}

fn check(parameter: &Parameter, value: &Value, max_bytes: usize) -> Result<()> {
    let Parameter { name, rule, .. } = parameter;
    if *rule == Rule::Positive && value.as_f64().is_some_and(|number| number < 0.0) {
        refuse!(InvalidArgument, "{name} must be more than 0. Leave it out for the default.");
    }
    let texts = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    for text in texts.iter().filter_map(Value::as_str) {
        let bytes = text.len();
        if let Some(most) = parameter.max_bytes.filter(|&most| bytes > most) {
            refuse!(InvalidArgument, "{name} has {bytes} bytes. Keep it to {most}.");
        }
        if bytes > max_bytes && value.is_string() {
            refuse!(
                TooLarge,
                "{name} has {bytes} bytes, over the limit of {max_bytes}. Send less, or send it as a file of the chat."
            );
        }
        match rule {
            Rule::Plain | Rule::CommandLine if text.contains('\0') => {
                refuse!(
                    InvalidArgument,
                    "{name} holds a NUL character, which no computer takes there. Remove it."
                )
            }
            Rule::CommandLine if text.trim().is_empty() => {
                refuse!(InvalidArgument, "{name} is blank. Pass a command line.")
            }
            Rule::Words if text.trim().is_empty() => {
                refuse!(InvalidArgument, "{name} is empty. Say what should be done.")
            }
            _ => {}
        }
    }
    Ok(())
}
