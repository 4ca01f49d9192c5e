use longarm_protocol::wire::{Inbox, Lane, MAX_FRAME, MAX_MESSAGE, Outbox, Received};
use proptest::prelude::*;

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn frames_arrive_whole_and_in_order_within_their_lane(
        frames in prop::collection::vec((any::<bool>(), ".{0,8}", 0..4000_usize), 0..12),
    ) {
        let mut sent: Vec<(bool, String)> = frames.into_iter().map(|(bulk, text, times)| (bulk, text.repeat(times))).collect();
        let (outbox, mut inbox) = (Outbox::default(), Inbox::default());
        for frame in &sent {
            outbox.push(if frame.0 { Lane::Bulk } else { Lane::Quick }, frame);
        }
        let mut received: Vec<(bool, String)> = Vec::new();
        while let Some(message) = outbox.take_message() {
            prop_assert!(message.len() <= MAX_MESSAGE);
            for completed in inbox.receive(&message).unwrap() {
                let Received::Frame(frame, _) = completed else { panic!("{completed:?}") };
                received.push(frame);
            }
        }
        sent.sort_by_key(|frame| frame.0);
        received.sort_by_key(|frame| frame.0);
        prop_assert_eq!(received, sent);
    }
}

#[test]
fn a_small_frame_overtakes_a_large_one() {
    let (outbox, mut inbox) = (Outbox::default(), Inbox::default());
    outbox.push(Lane::Bulk, &"x".repeat(1 << 20));
    outbox.push(Lane::Quick, &"small");
    let first_two = [(); 2].map(|()| outbox.take_message().unwrap());
    let frames: Vec<_> = first_two.iter().flat_map(|message| inbox.receive(message).unwrap()).collect();
    assert_eq!(frames, [Received::Frame("small".to_owned(), 7)]);
}

#[test]
fn an_unknown_frame_is_set_apart_and_an_endless_one_is_refused() {
    let mut inbox = Inbox::default();
    let expected = [Received::Unreadable(br#"{"new":1}"#.into()), Received::Frame(7, 1)];
    assert_eq!(inbox.receive::<u8>(b"\0{\"new\":1}\n7\n").unwrap(), expected);
    assert!(inbox.receive::<u8>(&vec![1; MAX_FRAME + 2]).is_err());
}
