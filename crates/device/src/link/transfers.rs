//! Serves the byte streams that the gateway opens.

use std::sync::Arc;

use bytes::Bytes;
use longarm_protocol::{
    ArtifactId, Code, Result,
    stream::{ByteStream, Source},
};

use crate::{device::Device, journal::Journal, session::Session};

pub fn receive(device: &Arc<Device>, session: &Session, packet: &[u8]) {
    let Some((Source::Artifact(id), stream)) = session.streams.accept(packet) else { return };
    let (device, of_reply) = (device.clone(), session.reply_artifacts.take(id));
    tokio::spawn(async move {
        match send_artifact(&device.journal, id, of_reply, &stream).await {
            Ok(()) => stream.finish(),
            Err(error) => stream.fail(error),
        }
    });
}

async fn send_artifact(
    journal: &Journal,
    id: ArtifactId,
    of_reply: Option<Bytes>,
    stream: &ByteStream,
) -> Result<()> {
    let gone = || Code::NotFound.because("The computer no longer has that artifact. Repeat the call.");
    let bytes = match of_reply {
        Some(bytes) => bytes,
        None => journal.artifact(id).await?.ok_or_else(gone)?.into(),
    };
    stream.write(bytes).await
}

#[cfg(test)]
mod tests {
    use longarm_protocol::{
        DeviceId,
        stream::{Streams, WINDOW},
        wire::Outbox,
    };

    use super::*;
    use crate::{artifacts::Artifacts, home::Home, options::Options};

    #[tokio::test]
    async fn the_artifact_of_a_reply_is_served_whole_and_once() {
        let (folder, id, session) = (tempfile::tempdir().unwrap(), DeviceId::generate(), Session::begin());
        let home = Home::open(folder.path()).unwrap();
        let journal = Journal::open(&home.device("journal.db"), id, &[]).unwrap();
        let device =
            Arc::new(Device::new(id, home, Options { no_sandbox: true, no_discovery: true }, journal).await);
        let (mut artifacts, image) = (Artifacts::default(), vec![7; 3 * WINDOW as usize]);
        artifacts.add("image/png", image.clone()).unwrap();
        let source = Source::Artifact(artifacts.named()[0].id);
        session.reply_artifacts.keep(artifacts).await;

        let outbox = Arc::<Outbox>::default();
        let gateway = Streams::over(outbox.clone());
        let fetch = async || {
            let stream = gateway.open(&source)?;
            let mut whole = std::pin::pin!(stream.read_whole(image.len() as u64));
            loop {
                tokio::select! {
                    whole = &mut whole => return whole,
                    message = outbox.next_message() => receive(&device, &session, &message[1..]),
                    message = session.outbox.next_message() => assert!(gateway.receive(&message[1..])),
                }
            }
        };
        assert!(fetch().await.unwrap() == image);
        assert_eq!(fetch().await.unwrap_err().code, Code::NotFound);
    }
}
