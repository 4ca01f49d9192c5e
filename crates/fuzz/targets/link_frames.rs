//! Any messages give frames, packets or an error, and a frame that was read can be written and read again.
#![no_main]

use longarm_protocol::{
    frames::{FromDevice, FromGateway},
    stream::Streams,
    wire::{Inbox, Lane, Outbox, Received},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut gateway, mut device) = (Inbox::default(), Inbox::default());
    let (streams, mut open) = (Streams::over(Default::default()), Vec::new());
    for message in bytes.split(|&byte| byte == 0xFF) {
        for received in device.receive::<FromGateway>(message).unwrap_or_default() {
            if let Received::Packet(packet) = received {
                open.extend(streams.accept(packet));
            }
        }
        for received in gateway.receive::<FromDevice>(message).unwrap_or_default() {
            if let Received::Frame(frame, _) = received {
                assert_eq!(frames_in_copy_of(&frame), 1);
            }
        }
    }
});

fn frames_in_copy_of(frame: &FromDevice) -> usize {
    let (outbox, mut inbox) = (Outbox::default(), Inbox::default());
    outbox.push(Lane::Bulk, frame);
    let messages: Vec<_> = std::iter::from_fn(|| outbox.take_message()).collect();
    let received = messages.iter().flat_map(|message| inbox.receive::<FromDevice>(message).unwrap());
    received.filter(|received| matches!(received, Received::Frame(..))).count()
}
