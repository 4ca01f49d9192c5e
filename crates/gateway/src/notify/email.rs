//! E-mail, through the operator's SMTP server.

use lettre::{AsyncTransport, Message, message::header::ContentType};
use url::Url;

use super::{Failure, notice::Notice};
use crate::state::Gateway;

pub const NO_SERVER: &str = "This gateway has no mail server. Its operator must set --smtp-url.";

pub(super) async fn send(gateway: &Gateway, address: &str, notice: &Notice) -> Result<(), Failure> {
    let settings = &gateway.settings.notifications;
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
    // Some relays refuse a client that greets them with an address, or with a name that is no domain.
    let own = Url::parse(&gateway.public_url).ok().and_then(|url| Some(url.domain()?.to_owned()));
    let name = own.filter(|name| name.contains('.')).unwrap_or_else(|| from.email.domain().into());
    mailer.greeting_as(name).send(message).await.map(drop).map_err(|error| {
        tracing::warn!(%error, "the mail server failed");
        let mend = match error.status().map(u16::from) {
            Some(530 | 534 | 535) => "The mail server refused the gateway's login. Its operator must check --smtp-url.",
            Some(501 | 550..=553) => "The mail server refused that mailbox or the sender. Check the address. If it is right, the operator must check --mail-from.",
            Some(..=499) => "The mail server is busy. It is tried again for a day.",
            Some(_) => "The mail server refused the message. The gateway's log says why.",
            None => "The mail server could not be reached. The gateway's operator must check the host, port and scheme of --smtp-url.",
        };
        Failure::passing(error.status().map_or(mend.into(), |code| format!("{mend} (It answered {code}.)")))
    })
}
