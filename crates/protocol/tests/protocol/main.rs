use longarm_protocol::{
    budget,
    wire::{Inbox, Lane, MAX_FRAME, MAX_MESSAGE, Outbox},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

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
            received.extend(inbox.receive(&message).unwrap().into_iter().map(|(frame, _)| frame));
        }
        sent.sort_by_key(|frame| frame.0);
        received.sort_by_key(|frame| frame.0);
        prop_assert_eq!(received, sent);
    }

    #[test]
    fn text_never_adds_more_to_a_result_than_its_weight(text in prop::collection::vec(any::<char>(), 0..200)) {
        let size = |text: &str| {
            let fields = json!({ "output": text });
            json!({ "structuredContent": fields, "text": fields.to_string() }).to_string().len()
        };
        let text: String = text.into_iter().collect();
        prop_assert!(size(&text) - size("") <= budget::weight(&text));
        let cuts = || (0..=text.len()).filter(|&cut| text.is_char_boundary(cut));
        for room in [0, 50, 128, 333, 5_000] {
            let fits = |part: &&str| budget::weight(part) <= room;
            prop_assert_eq!(Some(budget::head(&text, room)), cuts().map(|cut| &text[..cut]).rfind(fits));
            prop_assert_eq!(Some(budget::tail(&text, room)), cuts().map(|cut| &text[cut..]).find(fits));
        }
    }
}

#[test]
fn a_small_frame_overtakes_a_large_one() {
    let (outbox, mut inbox) = (Outbox::default(), Inbox::default());
    outbox.push(Lane::Bulk, &"x".repeat(1 << 20));
    outbox.push(Lane::Quick, &"small");
    let first_two = std::iter::from_fn(|| outbox.take_message()).take(2);
    let frames: Vec<(String, usize)> =
        first_two.flat_map(|message| inbox.receive(&message).unwrap()).collect();
    assert_eq!(frames, [("small".to_owned(), 7)]);
}

#[test]
fn an_unknown_frame_is_passed_over_and_an_endless_one_is_refused() {
    let mut inbox = Inbox::default();
    assert_eq!(inbox.receive::<u8>(b"\0{\"new\":1}\n7\n").unwrap(), [(7, 1)]);
    assert!(inbox.receive::<u8>(&vec![1; MAX_FRAME + 2]).is_err());
}
