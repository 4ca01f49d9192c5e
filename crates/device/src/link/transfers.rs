//! Serves the byte streams that the gateway opens.

use std::{path::Path, sync::Arc};

use bytes::Bytes;
use longarm_machine::files::Download;
use longarm_protocol::{
    Access, ArtifactId, Code, Result,
    stream::{ByteStream, FilePart, Source},
};
use tokio::sync::Semaphore;

use crate::{blocking::blocking, device::Device, journal::Journal, session::Session};

/// Previews and downloads leave the rest of a link's streams to results.
static LASTING: Semaphore = Semaphore::const_new(384);

pub fn receive(device: &Arc<Device>, session: &Session, packet: &[u8]) {
    let Some((source, stream)) = session.streams.accept(packet) else { return };
    let Ok(room) = source.is_lasting().then(|| LASTING.try_acquire()).transpose() else {
        return stream
            .fail(Code::RateLimited.because("The computer has too many downloads and previews open."));
    };
    let of_reply = match source {
        Source::Upload(number) => return session.upload_arrived(number, stream),
        Source::Artifact(id) => session.reply_artifacts.take(id),
        _ => None,
    };
    let device = device.clone();
    tokio::spawn(async move {
        let _room = room;
        match source {
            Source::Artifact(id) => {
                stream.end_with(send_artifact(&device.journal, id, of_reply, &stream).await)
            }
            Source::File(part) => stream.end_with(send_file(&device, part, &stream).await),
            Source::Port { workspace, port } => connect(&device, workspace.as_ref(), port, &stream)
                .await
                .unwrap_or_else(|error| stream.fail(error)),
            Source::Upload(_) => {}
        }
    });
}

async fn send_file(device: &Device, part: FilePart, stream: &ByteStream) -> Result<()> {
    let workspace = device.policy.rules().workspace(part.workspace.as_ref(), Access::Read)?;
    let mut download = blocking(move || Download::open(&workspace.open()?, part)).await?;
    loop {
        let piece;
        (piece, download) = blocking(move || (download.next_piece(), download)).await;
        match piece? {
            Some(piece) => stream.write(piece.into()).await?,
            None => return Ok(()),
        }
    }
}

async fn connect(device: &Device, workspace: &Path, port: u16, stream: &ByteStream) -> Result<()> {
    let workspace = device.policy.rules().workspace(workspace, Access::Ask)?;
    device.servers.find(&workspace.path, Some(port)).await?.serve(stream).await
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
