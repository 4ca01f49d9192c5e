//! What a page says, once, about the form that led to it.

use axum::{
    Extension,
    response::{IntoResponse, Redirect, Response},
};
use longarm_protocol::Error;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub enum Notice {
    Done { words: String, secret: Option<String> },
    Refused { error: Error, typed: Typed },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Typed {
    pub form: String,
    pub fields: Vec<(String, String)>,
    pub had_files: bool,
}

impl Typed {
    pub fn values<'a>(&'a self, wanted: &str) -> impl Iterator<Item = &'a str> {
        self.fields.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }
}

/// Goes on to `page`, which says `words`.
pub fn done(page: &str, words: impl Into<String>) -> Response {
    done_with(page, words, None)
}

/// The same, with a secret for the person to copy.
pub fn done_with(page: &str, words: impl Into<String>, secret: Option<String>) -> Response {
    (Extension(Notice::Done { words: words.into(), secret }), Redirect::to(page)).into_response()
}
