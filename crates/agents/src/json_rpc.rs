//! Tells a child's JSON-RPC messages from whatever else it prints, also where they cannot be parsed.

use std::fmt;

use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::Value;

/// The part of a line that may be a message. A terminal code or a progress bar can run into one, while a log line
/// that quotes one has a space before it.
pub fn candidate(line: &str) -> Option<&str> {
    let line = line.trim();
    let (before, object) = line.split_at(line.find('{')?);
    (!before.ends_with(' ')).then_some(object)
}

/// The top-level fields of a [`candidate`], as far as it can be read.
#[derive(Default)]
pub struct Outline {
    /// Other JSON, such as a structured log, is not.
    pub is_message: bool,
    pub has_method: bool,
    /// `Some(Null)` where the message says that it answers no request.
    pub id: Option<Value>,
}

impl Outline {
    pub fn of(candidate: &str) -> Self {
        let mut outline = Self::default();
        let _ = serde_json::Deserializer::from_str(candidate).deserialize_map(&mut outline);
        outline
    }
}

impl<'de> Visitor<'de> for &mut Outline {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<Fields: MapAccess<'de>>(self, mut fields: Fields) -> Result<(), Fields::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            self.is_message |= name == "jsonrpc" || name == "result";
            self.has_method |= name == "method";
            if name == "id" {
                self.id = Some(fields.next_value()?);
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        // It was read to its end, so no id is still to come.
        self.id.get_or_insert_default();
        Ok(())
    }
}
