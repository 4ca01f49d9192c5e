//! What an operator can set about notifications.

use lettre::message::Mailbox;

use super::email::{Mailer, SmtpUrlParser};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "notifications")]
#[command(next_help_heading = "Notifications")]
pub struct Settings {
    /// The server that sends e-mail, such as smtps://USER:PASSWORD@HOST or smtp://HOST:587?tls=required
    #[arg(long = "smtp-url", env = "LONGARM_SMTP_URL", value_name = "URL", hide_env_values = true)]
    #[arg(value_parser = SmtpUrlParser, requires = "mail_from")]
    pub(super) mailer: Option<Mailer>,
    /// The sender of e-mail, such as "Longarm <longarm@example.com>"
    #[arg(long, env = "LONGARM_MAIL_FROM", value_name = "ADDRESS")]
    pub(super) mail_from: Option<Mailbox>,
    /// How long a device with open work must stay offline before its owner is told
    #[arg(long, env = "LONGARM_OFFLINE_NOTICE_SECONDS", default_value_t = 60, value_name = "SECONDS")]
    pub(super) offline_notice_seconds: u32,
}

impl Settings {
    pub(crate) fn can_send_email(&self) -> bool {
        self.mailer.is_some()
    }
}
