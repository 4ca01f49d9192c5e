//! Any messages give frames or an error, and a frame that was read can be written and read again.
#![no_main]

use longarm_protocol::{
    frames::{FromDevice, FromGateway},
    wire::{Inbox, Lane, Outbox},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut gateway, mut device) = (Inbox::default(), Inbox::default());
    for message in bytes.split(|&byte| byte == 0xFF) {
        let _ = device.receive::<FromGateway>(message);
        for (frame, _) in gateway.receive::<FromDevice>(message).unwrap_or_default() {
            let (outbox, mut inbox) = (Outbox::default(), Inbox::default());
            outbox.push(Lane::Bulk, &frame);
            let again = std::iter::from_fn(|| outbox.take_message())
                .flat_map(|message| inbox.receive::<FromDevice>(&message).unwrap());
            assert_eq!(again.count(), 1);
        }
    }
});
