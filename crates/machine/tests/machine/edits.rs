use longarm_machine::files::{self, Edit, Outcome};
use longarm_protocol::{Code, Result, budget};
use proptest::prelude::*;

use crate::sample::{Sample, assert_refused, seeded, unprotected};

fn edited(before: &str, edit: Edit) -> Result<(String, Option<usize>)> {
    let sample = Sample::new();
    sample.put("file", before);
    let Outcome::Written(written) = files::edit(&sample.folder(), "file", edit, &unprotected)? else {
        panic!()
    };
    Ok((String::from_utf8(sample.get("file")).unwrap(), written.replaced))
}

fn all<'a>(old_text: &'a str, new_text: &'a str) -> Edit<'a> {
    Edit { old_text, new_text, replace_all: true }
}

#[test]
fn line_ends_change_when_the_old_ones_were_quoted_correctly() {
    for (before, edit, after) in [
        ("a\r\nb\r\nc\r\n", Edit::once("a\r\nb\r\n", "a\nb\n"), "a\nb\nc\r\n"),
        ("a\nb\nc\n", Edit::once("a\nb\n", "a\r\nb\r\n"), "a\r\nb\r\nc\n"),
        ("a\r\nb\r\n", Edit::once("a\r", "a"), "a\nb\r\n"),
        ("b\r\nb\n", Edit::once("b\r\n", "b\n"), "b\nb\n"),
        ("a\r\nb\nc\r\n", all("\r\n", "\n"), "a\nb\nc\n"),
        ("a\r\nb\nc\r\n", all("\n", "\r\n"), "a\r\nb\r\nc\r\n"),
        ("x\r\nx\nx", all("x", "1\n2"), "1\r\n2\r\n1\n2\n1\n2"),
    ] {
        assert_eq!(edited(before, edit).unwrap().0, after, "{edit:?}");
    }
}

#[test]
fn replacing_all_is_bounded_and_needs_a_match() {
    assert_refused(edited("a", all("b", "c")), Code::InvalidArgument, "not found");
    assert_refused(edited(&"a".repeat(99), all("a", &"b".repeat(1 << 20))), Code::TooLarge, "32 MB");
}

#[test]
fn a_refusal_shows_the_nearest_passage() {
    let text = "start\nfn total() {\n\tlet sum = it’s + 1;  \n\n\tsum\n}\nend\n";
    let refusal = |text: &str, old| edited(text, Edit::once(old, "")).unwrap_err().message;
    for (old, line, passage) in [
        ("    let sum = it’s + 1;\n    sum", "line 3.", ":\n\tlet sum = it’s + 1;  \n\n\tsum\n"),
        ("sum = it's + 1", "line 3.", ":\n\tlet sum = it’s + 1;  \n"),
        ("fn total() {\n\tlet sum = its + 2;", "line 2.", ":\nfn total() {\n\tlet sum = it’s + 1;  \n"),
    ] {
        let message = refusal(text, old);
        assert!(message.contains(line) && message.ends_with(passage), "{message}");
    }
    for unlike in ["something else entirely", "   "] {
        assert!(!refusal(text, unlike).contains("nearest"));
    }
    let long =
        refusal(&["\"é".repeat(9_000), " call(a,b) ".into(), "é".repeat(9_000)].concat(), "call(a, b)");
    assert!(long.contains("call(a,b)") && budget::weight(&long) < 5_000);
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn replacing_all_is_the_same_whatever_the_line_ends(
        text in "[aé\n]{0,24}", old in "[aé\n]{1,3}", new in "[ab\n]{0,4}", is_crlf: bool,
    ) {
        let text = text + "\n";
        let saved = |text: &str| if is_crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
        let count = text.matches(&old).count();
        let expected = (count > 0).then(|| (saved(&text.replace(&old, &new)), Some(count)));
        prop_assert_eq!(edited(&saved(&text), all(&old, &new)).ok(), expected);
    }
}
