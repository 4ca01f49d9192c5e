//! E-mail, through the operator's SMTP server.

use lettre::{AsyncTransport, Message, message::header::ContentType};

use super::{Failure, notice::Notice};
use crate::settings::Notifications;

pub const NO_SERVER: &str = "This gateway has no mail server. Its operator must set --smtp-url.";

pub(super) async fn send(settings: &Notifications, address: &str, notice: &Notice) -> Result<(), Failure> {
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
