//! Errors by the names that the OAuth RFCs give them.

use axum::{
    Json,
    extract::rejection::BytesRejection,
    http::{HeaderValue, StatusCode, header::WWW_AUTHENTICATE},
    response::{IntoResponse, Response},
};
use longarm_protocol::{Code, Error};
use serde::Serialize;

use crate::{http::status_of, web::PageError};

pub type OAuthResult<T> = Result<T, OAuthError>;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    AccessDenied,
    InvalidClient,
    InvalidClientMetadata,
    InvalidGrant,
    InvalidRedirectUri,
    InvalidRequest,
    InvalidTarget,
    TemporarilyUnavailable,
    UnsupportedGrantType,
    UnsupportedResponseType,
}

#[derive(Serialize)]
pub struct OAuthError {
    pub error: Fault,
    pub error_description: String,
    #[serde(skip)]
    status: StatusCode,
}

impl Fault {
    pub fn because(self, description: impl Into<String>) -> OAuthError {
        let status =
            if self == Self::InvalidClient { StatusCode::UNAUTHORIZED } else { StatusCode::BAD_REQUEST };
        let error_description = description.into().chars().map(allowed_in_description).collect();
        OAuthError { error: self, error_description, status }
    }
}

/// A description is printable ASCII, without `"` and `\`.
fn allowed_in_description(character: char) -> char {
    match character {
        '"' => '\'',
        ' '..='[' | ']'..='~' => character,
        _ => '?',
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// Our own failures are never `invalid_grant`, on which an app would throw its tokens away.
impl From<Error> for OAuthError {
    fn from(error: Error) -> Self {
        Self { status: status_of(error.code), ..Fault::TemporarilyUnavailable.because(error.message) }
    }
}

impl From<sqlx::Error> for OAuthError {
    fn from(error: sqlx::Error) -> Self {
        PageError::from(error).0.into()
    }
}

impl From<BytesRejection> for OAuthError {
    fn from(rejection: BytesRejection) -> Self {
        let description = format!("Send a whole body of at most {} bytes.", super::MAX_BODY_BYTES);
        Self { status: rejection.status(), ..Fault::InvalidRequest.because(description) }
    }
}

impl From<OAuthError> for PageError {
    fn from(error: OAuthError) -> Self {
        let code = if error.status.is_server_error() { Code::Unavailable } else { Code::InvalidArgument };
        Self(code.because(format!("{} ({})", error.error_description, error.error)))
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"Longarm\""));
        }
        response
    }
}
