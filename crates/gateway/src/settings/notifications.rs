//! What an operator can set about notifications.

use std::ffi::OsStr;

use clap::{builder::TypedValueParser, error::ErrorKind};
use lettre::{AsyncSmtpTransport, Tokio1Executor, message::Mailbox};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "notifications")]
#[command(next_help_heading = "Notifications")]
pub struct Notifications {
    /// The server that sends e-mail, such as smtps://USER:PASSWORD@HOST or smtp://HOST:587?tls=required
    #[arg(long = "smtp-url", env = "LONGARM_SMTP_URL", value_name = "URL", hide_env_values = true)]
    #[arg(value_parser = SmtpUrlParser, requires = "mail_from")]
    pub(crate) mailer: Option<Mailer>,
    /// The sender of e-mail, such as "Longarm <longarm@example.com>"
    #[arg(long, env = "LONGARM_MAIL_FROM", value_name = "ADDRESS")]
    pub(crate) mail_from: Option<Mailbox>,
    /// How long a device with open work must stay offline before its owner is told
    #[arg(long, env = "LONGARM_OFFLINE_NOTICE_SECONDS", default_value_t = 60, value_name = "SECONDS")]
    pub(crate) offline_notice_seconds: u32,
}

impl Notifications {
    pub(crate) fn can_send_email(&self) -> bool {
        self.mailer.is_some()
    }
}

type Mailer = AsyncSmtpTransport<Tokio1Executor>;

/// A plain parsing function would have clap repeat the refused URL, with its password.
#[derive(Clone)]
struct SmtpUrlParser;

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
