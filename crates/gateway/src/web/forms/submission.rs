//! A form as it was sent.

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderValue, Uri, header, request::Parts},
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use longarm_identity::{secret, sent_forms::Key};
use longarm_protocol::{Code, Error, Result, refuse};
use multer::{Constraints, Multipart, SizeLimit};
use sha2::{Digest, Sha256};
use url::form_urlencoded;
use uuid::Uuid;

use super::markup::{FORM_FIELD, NONCE_FIELD, PAGE_FIELD};
use crate::{
    state::Gateway,
    web::{notice::Typed, sign_in},
};

const MAX_STRANGERS_BYTES: usize = 64 << 10;
const MAX_BYTES_WITH_FILES: usize = 64 << 20;
const MAX_FIELDS: usize = 2_000;

/// No page shows these again.
const SECRET_FIELDS: [&str; 4] = ["code", "current", "password", "secret"];

#[derive(Default)]
pub struct Submission {
    fields: Vec<(String, String)>,
    files: Vec<(String, Bytes)>,
}

/// What a handler gets beside the fields.
#[derive(Clone)]
pub struct Sent {
    /// The same for each sending of one form.
    pub retry_token: String,
    /// The address of the page that it was on.
    pub page: Option<String>,
    /// By name.
    pub files: Vec<(String, Bytes)>,
}

impl Submission {
    /// With an error, it holds the fields that came before that.
    pub async fn read(
        gateway: &Gateway,
        request: &Parts,
        body: Body,
        is_signed_in: bool,
    ) -> (Self, Option<Error>) {
        let kind = request.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let (mut form, boundary) = (Self::default(), kind.and_then(|kind| multer::parse_boundary(kind).ok()));
        let outcome = match (boundary, is_signed_in) {
            (Some(boundary), true) => form.read_parts(body, boundary, MAX_BYTES_WITH_FILES).await,
            (Some(boundary), false) => form.read_parts(body, boundary, MAX_STRANGERS_BYTES).await,
            (None, true) => form.read_pairs(body, gateway.settings.limits.max_body_bytes).await,
            (None, false) => form.read_pairs(body, MAX_STRANGERS_BYTES).await,
        };
        (form, outcome.err())
    }

    async fn read_pairs(&mut self, body: Body, limit: usize) -> Result<()> {
        let bytes = axum::body::to_bytes(body, limit).await.map_err(|_| too_large(limit))?;
        form_urlencoded::parse(&bytes).try_for_each(|(name, value)| self.add(&name, &value))
    }

    async fn read_parts(&mut self, body: Body, boundary: String, limit: usize) -> Result<()> {
        let broken = |error| match error {
            multer::Error::StreamSizeExceeded { .. } => too_large(limit),
            _ => Code::InvalidArgument.because("That did not arrive whole. Send it again."),
        };
        // The parser reads as far ahead as it can. Without a pause before each piece it would pass the limit before it
        // gave the first field, and without one before the end it can take a whole form for a broken one.
        let pieces = stream::unfold(body.into_data_stream(), async |mut pieces| {
            tokio::task::yield_now().await;
            Some((pieces.next().await?, pieces))
        });
        let limits = Constraints::new().size_limit(SizeLimit::new().whole_stream((limit + (1 << 20)) as u64));
        let mut parts = Multipart::with_constraints(pieces, boundary, limits);
        while let Some(part) = parts.next_field().await.map_err(broken)? {
            let (name, file) =
                (part.name().unwrap_or_default().to_owned(), part.file_name().map(String::from));
            let bytes = part.bytes().await.map_err(broken)?;
            match file {
                // A browser sends this for a chooser that is empty.
                Some(file) if file.is_empty() => {}
                Some(file) if self.files.len() < MAX_FIELDS => self.files.push((file, bytes)),
                _ if bytes.len() > limit => return Err(too_large(limit)),
                _ => self.add(&name, &String::from_utf8_lossy(&bytes))?,
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &str, value: &str) -> Result<()> {
        if self.fields.len() == MAX_FIELDS {
            refuse!(TooLarge, "A form can have at most {MAX_FIELDS} fields.");
        }
        // Browsers send a text box's line ends as CRLF.
        self.fields.push((name.into(), value.replace("\r\n", "\n")));
        Ok(())
    }

    /// A form that no page of ours drew has no twin.
    pub fn key(&self, address: &Uri) -> Key {
        if self.field(NONCE_FIELD).is_none() {
            return Key(rand::random());
        }
        let files =
            Vec::from_iter(self.files.iter().map(|(name, bytes)| (name, Sha256::digest(bytes).to_vec())));
        Key(secret::hash(&serde_json::json!([address.to_string(), self.fields, files]).to_string()))
    }

    /// Its fields are encoded as those of a form without files.
    pub fn as_request(&self, mut parts: Parts, key: Key) -> Request {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.fields).finish();
        parts
            .headers
            .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        parts.headers.insert(header::CONTENT_LENGTH, body.len().into());
        let retry_token = Uuid::new_v5(&Uuid::nil(), &key.0).to_string();
        parts.extensions.insert(Sent {
            retry_token,
            page: self.page().map(String::from),
            files: self.files.clone(),
        });
        Request::from_parts(parts, body.into())
    }

    pub fn page(&self) -> Option<&str> {
        self.field(PAGE_FIELD).map(sign_in::local)
    }

    pub fn typed(&self) -> Typed {
        let kept = self.fields.iter().filter(|(name, _)| !SECRET_FIELDS.contains(&name.as_str()));
        Typed {
            form: self.field(FORM_FIELD).unwrap_or_default().into(),
            fields: kept.cloned().collect(),
            had_files: !self.files.is_empty(),
        }
    }

    fn field(&self, wanted: &str) -> Option<&str> {
        self.fields.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }
}

fn too_large(limit: usize) -> Error {
    Code::TooLarge.because(format!("That is over the limit of {} MB. Send less at once.", limit >> 20))
}
