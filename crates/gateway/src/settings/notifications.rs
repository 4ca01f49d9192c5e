//! What an operator can set about notifications.

use std::ffi::OsStr;

use clap::{builder::TypedValueParser, error::ErrorKind};
use lettre::{
    AsyncSmtpTransport, Tokio1Executor,
    message::Mailbox,
    transport::smtp::{AsyncSmtpTransportBuilder, extension::ClientId},
};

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

#[derive(Clone, Debug)]
pub struct Mailer {
    builder: AsyncSmtpTransportBuilder,
    /// The URL's path names what to greet the server as.
    has_name: bool,
}

impl Mailer {
    pub(crate) fn greeting_as(&self, name: String) -> AsyncSmtpTransport<Tokio1Executor> {
        let builder = self.builder.clone();
        if self.has_name { builder.build() } else { builder.hello_name(ClientId::Domain(name)).build() }
    }
}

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
        let url = url.to_string_lossy();
        let builder = AsyncSmtpTransport::<Tokio1Executor>::from_url(&url);
        Ok(Mailer {
            builder: builder.map_err(|_| clap::Error::raw(ErrorKind::ValueValidation, mend))?,
            has_name: url::Url::parse(&url).is_ok_and(|url| url.path().len() > 1),
        })
    }
}
