//! Reasoning whose opening tag was written by the template.

use longarm_models::Settings;
use longarm_protocol::Code;
use longarm_testkit::model_servers::{ModelServer, Step};

use crate::{ask_with, assert_refused, client};

fn in_pieces(text: &str, width: usize) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(width).map(String::from_iter).collect()
}

async fn assert_answers(step: impl Fn(usize) -> Step, expected: &str) {
    for double in [ModelServer::lm_studio(), ModelServer::ollama()] {
        let server = client(&double);
        for width in [1, 3, 1000] {
            double.engine().steps.push_back(step(width));
            let answer = ask_with(&server, "Hello", &Settings::default(), false).await.0;
            assert_eq!(answer.unwrap().text, expected, "{:?}", step(width));
        }
    }
}

#[tokio::test]
async fn what_comes_before_a_lone_closing_tag_is_reasoning() {
    for text in [
        "Hm, é.\n</think>\n\nFour",
        "Hm\r\n</think>\r\n\r\nFour",
        "Hm</think>Four",
        "Let me see. </think> Four",
        "\n</think>\n\nFour",
        "They want \"four\"</think>Four",
        "They wrote `<think>` and `</think>`.\n```\nx\n```\n</think>\nFour",
    ] {
        assert_answers(|width| Step::Stream(in_pieces(text, width)), "Four").await;
    }
    assert_answers(|width| Step::Stream(in_pieces("Hm</think>a</think>b", width)), "a</think>b").await;
}

#[tokio::test]
async fn an_answer_that_mentions_the_tag_is_whole() {
    for text in [
        "It ends with `</think>`.",
        "The tag </think> ends it.",
        "It ends with </think>",
        "Split at \"</think>\" first.",
        "So:\n```\nreasoning\n</think>\n```",
        "Write <think>this</think>\nfirst.",
    ] {
        assert_answers(|width| Step::Stream(in_pieces(text, width)), text).await;
    }
}

#[tokio::test]
async fn reasoning_that_comes_both_apart_and_in_the_answer_is_left_out() {
    for (text, expected) in [
        ("Hm, so.\n</think>\n\nFour", "Four"),
        ("<think>Hm, so.</think>Four", "Four"),
        ("</think>\n\nFour", "Four"),
        ("Hm, so. Four", "Hm, so. Four"),
        ("Hm,", "Hm,"),
        ("Like this:\n</think>\n", "Like this:\n</think>\n"),
    ] {
        assert_answers(|width| Step::ReasonAndStream("Hm, so.".into(), in_pieces(text, width)), expected)
            .await;
    }
}

#[tokio::test]
async fn reasoning_that_a_cap_cuts_short_is_no_answer_where_the_template_opened_it() {
    let double = ModelServer::ollama();
    double.engine().template = "{{ .Prompt }}<|assistant|><think>\n".into();
    double.engine().steps.push_back(Step::Say("Let me see.\n</think>\nFour".into()));
    let settings = Settings { max_output_tokens: Some(2), ..Settings::default() };
    let (answer, events) = ask_with(&client(&double), "Hello", &settings, false).await;
    assert_refused(answer, Code::ModelFailed, "max_output_tokens");
    assert!(!events.iter().any(|event| event.starts_with("Answer")), "{events:?}");
}
