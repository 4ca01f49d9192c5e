use longarm_protocol::budget;
use proptest::prelude::*;
use serde_json::json;

proptest! {
    #![proptest_config(crate::seeded(64))]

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
