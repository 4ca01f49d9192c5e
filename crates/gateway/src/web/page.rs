//! Templates and errors as HTML responses.

use askama::Template;
use axum::{
    Extension,
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use longarm_protocol::{Code, Error};

use crate::http::status_of;

pub type PageResult<T = Response> = Result<T, PageError>;

pub struct Page<T>(pub T);

impl<T: Template> IntoResponse for Page<T> {
    fn into_response(self) -> Response {
        self.0.render().map(Html).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
    }
}

/// An [`Error`] as a page of its own.
#[derive(Template)]
#[template(path = "error.html")]
pub struct PageError(pub Error);

impl PageError {
    fn heading(&self) -> &'static str {
        match self.0.code {
            Code::NotFound => "Not found",
            Code::NotAllowed => "Not allowed",
            Code::RateLimited => "Too many attempts",
            _ => "That did not work",
        }
    }
}

impl From<Error> for PageError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<sqlx::Error> for PageError {
    fn from(error: sqlx::Error) -> Self {
        Self(match Error::from(error).code {
            Code::Internal => Code::Internal
                .because("The gateway hit a fault of its own. Its operator should look in its log."),
            code => code.because("The gateway's database did not answer. Try again in a moment."),
        })
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        (status_of(self.0.code), Extension(self.0.clone()), Page(self)).into_response()
    }
}
