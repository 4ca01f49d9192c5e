//! The parameters of an OAuth request: an empty one is absent, a repeated one is an error, and unknown ones are ignored.

use longarm_protocol::Scopes;

use super::error::{Fault, OAuthResult};

pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, value)| key == name && !value.is_empty()).map(|(_, value)| &**value)
    }

    pub fn optional(&self, name: &str) -> OAuthResult<Option<&str>> {
        let mut values = self.all(name);
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(Fault::InvalidRequest.because(format!("Send {name} only once."))),
        }
    }

    pub fn required(&self, name: &str) -> OAuthResult<&str> {
        let missing = || Fault::InvalidRequest.because(format!("Send {name}, as a form-encoded parameter."));
        self.optional(name)?.ok_or_else(missing)
    }

    /// The part of `available` that `scope` names. An app that names none of our scopes leaves the choice to us.
    pub fn scopes_within(&self, available: Scopes) -> OAuthResult<Scopes> {
        let named = Scopes::from(self.optional("scope")?.unwrap_or_default().to_owned());
        let names_none = named.is_empty();
        Ok(available.iter().filter(|&scope| names_none || named.contains(scope)).collect())
    }
}
