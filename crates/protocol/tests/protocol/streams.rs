use std::{collections::VecDeque, pin::pin, sync::Arc};

use bytes::Bytes;
use futures_util::{FutureExt, future::LocalBoxFuture};
use longarm_protocol::{
    ArtifactId, Code, Error,
    stream::{ByteStream, Inlet, Packet, Source, Streams, WINDOW},
    wire::{Inbox, Lane, MAX_MESSAGE, Outbox, Received},
};
use parking_lot::Mutex;
use proptest::prelude::*;

const CHUNK: usize = 100_000;

/// Its period is prime, so a gap or a repeat shows.
fn sample(length: usize) -> Bytes {
    Bytes::from(Vec::from_iter(0..251).repeat(length / 251 + 1)).slice(..length)
}

/// One end of a stream, whose packets wait until the test carries them.
struct End {
    stream: Arc<ByteStream>,
    inlet: Inlet,
    outgoing: Arc<Mutex<VecDeque<Packet>>>,
    writing: Option<LocalBoxFuture<'static, ()>>,
    /// In bytes of data.
    carried: u64,
    read: Vec<u8>,
    outcome: Option<Result<(), Error>>,
}

impl End {
    /// It writes a sample in `pieces`, and finishes.
    fn new(pieces: Vec<usize>) -> Self {
        let outgoing = Arc::<Mutex<VecDeque<_>>>::default();
        let carrier = outgoing.clone();
        let (stream, inlet) = ByteStream::new(CHUNK, move |packet| carrier.lock().push_back(packet));
        let (stream, mut rest) = (Arc::new(stream), sample(pieces.iter().sum()));
        let writer = stream.clone();
        let writing = async move {
            for piece in pieces {
                if writer.write(rest.split_to(piece)).await.is_err() {
                    return;
                }
            }
            writer.finish();
        };
        Self {
            stream,
            inlet,
            outgoing,
            writing: Some(writing.boxed_local()),
            carried: 0,
            read: Vec::new(),
            outcome: None,
        }
    }

    fn write(&mut self) {
        self.writing.take_if(|writing| writing.now_or_never().is_some());
    }

    fn read(&mut self) {
        match self.stream.read().now_or_never() {
            Some(Ok(Some(bytes))) => self.read.extend_from_slice(&bytes),
            Some(ended) => self.outcome = Some(ended.map(drop)),
            None => {}
        }
    }

    fn carry_to(&mut self, other: &Self) {
        let Some(packet) = self.outgoing.lock().pop_front() else { return };
        self.carried += data_in(&packet);
        other.inlet.receive(Packet::decode(&packet.encode()).unwrap());
    }

    /// Loses the next packet if it has data, and says whether it did.
    fn lose_data(&mut self) -> bool {
        self.outgoing.lock().pop_front_if(|packet| data_in(packet) > 0).is_some()
    }

    fn sent(&self) -> u64 {
        self.carried + self.outgoing.lock().iter().map(data_in).sum::<u64>()
    }
}

fn data_in(packet: &Packet) -> u64 {
    match packet {
        Packet::Data { bytes, .. } => bytes.len() as u64,
        _ => 0,
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Write,
    Read,
    Carry,
    Lose,
    Reset,
}

fn steps(faults: &'static [Step]) -> impl Strategy<Value = Vec<(bool, Step)>> {
    let choices = [&[Step::Write, Step::Read, Step::Carry, Step::Carry].repeat(8), faults].concat();
    prop::collection::vec((any::<bool>(), prop::sample::select(choices)), 0..200)
}

fn pieces() -> impl Strategy<Value = [Vec<usize>; 2]> {
    prop::array::uniform2(prop::collection::vec(prop_oneof![0..10_usize, 0..WINDOW as usize], 0..8))
}

/// Takes the steps, and then lets both ends run until nothing is left to do. Gives each end's outcome, and whether
/// any data was lost. What was read is always a start of what was written, and all of it if the outcome is good.
fn play(pieces: [Vec<usize>; 2], steps: Vec<(bool, Step)>) -> ([Option<Result<(), Error>>; 2], bool) {
    let written = pieces.each_ref().map(|pieces| sample(pieces.iter().sum()));
    let (mut ends, mut has_lost) = (pieces.map(End::new), false);
    let round = [false, true]
        .into_iter()
        .flat_map(|side| [Step::Write, Step::Carry, Step::Read].map(|step| (side, step)));
    for (side, step) in steps.into_iter().chain(round.cycle().take(3_000)) {
        let [end, other] = ends.get_disjoint_mut([usize::from(side), usize::from(!side)]).unwrap();
        match step {
            Step::Write => end.write(),
            Step::Read => end.read(),
            Step::Carry => end.carry_to(other),
            Step::Lose => has_lost |= end.lose_data(),
            Step::Reset => end.stream.fail(Code::Conflict.because("Reset.")),
        }
        assert!(end.sent() - other.read.len() as u64 <= WINDOW);
    }
    for (end, written) in ends.iter().zip(written.iter().rev()) {
        assert!(written.starts_with(&end.read));
        assert!(end.outcome != Some(Ok(())) || end.read.len() == written.len());
    }
    (ends.map(|end| end.outcome), has_lost)
}

proptest! {
    #![proptest_config(crate::seeded(48))]

    #[test]
    fn bytes_arrive_whole_both_ways_with_at_most_a_window_under_way(pieces in pieces(), steps in steps(&[])) {
        prop_assert_eq!(play(pieces, steps).0, [Some(Ok(())), Some(Ok(()))]);
    }

    #[test]
    fn a_lost_packet_breaks_the_stream_and_leaves_no_gap(pieces in pieces(), steps in steps(&[Step::Lose])) {
        let (outcomes, has_lost) = play(pieces, steps);
        prop_assert_eq!(outcomes.iter().any(|outcome| matches!(outcome, Some(Err(_)))), has_lost);
    }

    #[test]
    fn a_reset_ends_both_ends_with_its_reason(pieces in pieces(), steps in steps(&[Step::Reset])) {
        for outcome in play(pieces, steps).0 {
            prop_assert!(outcome.unwrap().err().is_none_or(|error| error.code == Code::Conflict));
        }
    }
}

/// One side of a link.
struct Side {
    outbox: Arc<Outbox>,
    streams: Streams,
}

impl Side {
    fn new() -> Self {
        let outbox = Arc::<Outbox>::default();
        Self { streams: Streams::over(outbox.clone()), outbox }
    }

    fn open(&self, device: &Self) -> [ByteStream; 2] {
        let source = Source::Artifact(ArtifactId::generate());
        let opened = self.streams.open(&source).unwrap();
        let (asked, accepted) = device.streams.accept(&self.outbox.take_message().unwrap()[1..]).unwrap();
        assert_eq!(asked, source);
        [opened, accepted]
    }

    /// Carries up to `count` messages, and gives the frames among them.
    fn carry_to(&self, other: &Self, count: usize) -> Vec<String> {
        let (mut inbox, mut frames) = (Inbox::default(), Vec::new());
        for message in std::iter::from_fn(|| self.outbox.take_message()).take(count) {
            assert!(message.len() <= MAX_MESSAGE);
            for received in inbox.receive(&message).unwrap() {
                match received {
                    Received::Frame(frame, _) => frames.push(frame),
                    Received::Packet(packet) => assert!(other.streams.receive(packet)),
                    Received::Unreadable(_) => panic!(),
                }
            }
        }
        frames
    }
}

#[tokio::test]
async fn a_slow_stream_holds_up_neither_frames_nor_other_streams() {
    let (gateway, device) = (Side::new(), Side::new());
    let ([slow_reader, slow_writer], [reader, writer]) = (gateway.open(&device), gateway.open(&device));
    // The slow one gives its first window, and is never read again.
    assert!(slow_reader.read().now_or_never().is_none());
    gateway.carry_to(&device, usize::MAX);
    let mut stuck = pin!(slow_writer.write(sample(2 * WINDOW as usize)));
    assert!(stuck.as_mut().now_or_never().is_none());

    device.outbox.push(Lane::Quick, &"frame");
    assert_eq!(device.carry_to(&gateway, 2), ["frame"]);

    let bytes = sample(3 * WINDOW as usize);
    let writing = async {
        writer.write(bytes.clone()).await.unwrap();
        writer.finish();
        drop(writer);
    };
    let mut transfer = pin!(futures_util::future::join(writing, reader.read_whole(bytes.len() as u64)));
    let read = (0..20).find_map(|_| {
        gateway.carry_to(&device, usize::MAX);
        device.carry_to(&gateway, usize::MAX);
        transfer.as_mut().now_or_never()
    });
    assert!(read.unwrap().1.unwrap() == bytes);
    assert!(stuck.now_or_never().is_none());
}

#[test]
fn a_closed_link_fails_its_streams() {
    let (gateway, device) = (Side::new(), Side::new());
    let [reader, _writer] = gateway.open(&device);
    gateway.streams.close();
    assert_eq!(reader.read().now_or_never().unwrap().unwrap_err().code, Code::Unavailable);
    let refusal = gateway.streams.open(&Source::Artifact(ArtifactId::generate())).err().unwrap();
    assert_eq!(refusal.code, Code::DeviceOffline);
}
