//! E-mail, through the operator's SMTP server.

use std::ffi::OsStr;

use clap::{builder::TypedValueParser, error::ErrorKind};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor, message::header::ContentType};

use super::{Failure, Settings, notice::Notice};

pub const NO_SERVER: &str = "This gateway has no mail server. Its operator must set --smtp-url.";

pub type Mailer = AsyncSmtpTransport<Tokio1Executor>;

/// A plain parsing function would have clap repeat the refused URL, with its password.
#[derive(Clone)]
pub struct SmtpUrlParser;

impl TypedValueParser for SmtpUrlParser {
    type Value = Mailer;

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&clap::Arg>,
        url: &OsStr,
    ) -> Result<Mailer, clap::Error> {
        let mend = "write --smtp-url as smtps://USER:PASSWORD@HOST or smtp://HOST:587?tls=required\n";
        let builder = Mailer::from_url(&url.to_string_lossy());
        Ok(builder.map_err(|_| clap::Error::raw(ErrorKind::ValueValidation, mend))?.build())
    }
}

pub(super) async fn send(settings: &Settings, address: &str, notice: &Notice) -> Result<(), Failure> {
    let (Some(mailer), Some(from)) = (&settings.mailer, &settings.mail_from) else {
        return Err(Failure::passing(NO_SERVER));
    };
    let to = address.parse().map_err(|_| Failure::passing("That is no e-mail address."))?;
    let message = Message::builder()
        .from(from.clone())
        .to(to)
        .message_id(Some(format!("<{}@{}>", notice.id, from.email.domain())))
        .subject(format!("{}: {}", notice.title, notice.sentence))
        .header(ContentType::TEXT_PLAIN)
        .body(notice.text())
        .expect("it has a sender and a recipient");
    mailer.send(message).await.map(drop).map_err(|error| {
        tracing::warn!(%error, "the mail server failed");
        Failure::passing(match error.status() {
            Some(code) => format!("The mail server answered {code}."),
            None => "The mail server could not be reached.".into(),
        })
    })
}
