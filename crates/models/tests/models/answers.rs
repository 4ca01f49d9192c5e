use longarm_models::{Address, Cut, Reasoning, Registry, Settings};
use longarm_protocol::Code;
use longarm_testkit::model_servers::{ModelServer, Step};
use proptest::prelude::*;

use crate::{ask, ask_with, assert_refused, client};

fn reason() -> Step {
    Step::Reason { reasoning: "Let me see.".into(), answer: "Voilà ✓".into() }
}

#[tokio::test]
async fn reasoning_comes_apart_from_the_answer_and_is_not_carried_forward() {
    for double in [ModelServer::lm_studio(), ModelServer::ollama()] {
        double.engine().steps.push_back(reason());
        let (answer, events) = ask_with(&client(&double), "Hello", &Settings::default(), false).await;
        let answer = answer.unwrap();
        assert_eq!((&*answer.text, answer.used, answer.size, answer.cut), ("Voilà ✓", 10, 4096, None));
        assert_eq!(answer.counted.tokens, 7);
        let phases: Vec<_> = events.iter().filter(|event| event.starts_with("Phase")).collect();
        assert_eq!(
            phases[phases.len() - 3..],
            ["Phase(ReadingPrompt)", "Phase(Thinking)", "Phase(Answering)"]
        );
    }
}

#[tokio::test]
async fn a_broken_or_empty_reply_is_never_a_success() {
    for double in [ModelServer::lm_studio(), ModelServer::ollama()] {
        let server = client(&double);
        for (step, words) in [
            (Step::Cut, "broke off"),
            (Step::Fail, "has crashed"),
            (Step::ErrorInside200, "has crashed"),
            (Step::Say(String::new()), "empty answer"),
            (Step::Say(" \n".into()), "empty answer"),
            (Step::Reason { reasoning: "Hm.".into(), answer: String::new() }, "empty answer"),
        ] {
            double.engine().steps.push_back(step);
            assert_refused(ask(&server, "Hello").await, Code::ModelFailed, words);
        }
    }
}

#[tokio::test]
async fn a_cap_is_reported_and_fails_if_reasoning_used_it_up() {
    for double in [ModelServer::lm_studio(), ModelServer::ollama()] {
        let (server, settings) =
            (client(&double), Settings { max_output_tokens: Some(2), ..Settings::default() });
        let answer = ask_with(&server, "Hello", &settings, false).await.0.unwrap();
        assert_eq!((&*answer.text, answer.cut), ("Heard 1 ", Some(Cut::MaxOutputTokens)));
        double.engine().steps.push_back(reason());
        assert_refused(
            ask_with(&server, "Hello", &settings, false).await.0,
            Code::ModelFailed,
            "max_output_tokens",
        );
    }
}

#[tokio::test]
async fn settings_that_the_model_cannot_honour_load_nothing() {
    let double = ModelServer::lm_studio();
    let (server, unset) = (client(&double), Settings::default);
    for (settings, code, words) in [
        (Settings { temperature: Some(-1.0), ..unset() }, Code::InvalidArgument, "between 0 and 2"),
        (Settings { reasoning: Some(Reasoning::High), ..unset() }, Code::InvalidArgument, "does not reason"),
        (
            Settings { integrations: vec!["mcp/web".into()], ..unset() },
            Code::NotAllowed,
            "--integration mcp/web",
        ),
    ] {
        assert_refused(ask_with(&server, "Hello", &settings, false).await.0, code, words);
    }
    assert_eq!(double.engine().loads, 0);
}

#[tokio::test]
async fn a_listed_integration_runs_with_nothing_stored_and_no_second_copy() {
    let double = ModelServer::lm_studio();
    let integrations = vec!["mcp/web".to_owned()];
    let address = Address { integrations: integrations.clone(), ..Address::parse(&double.url()).unwrap() };
    let server = Registry::default().fleet(&[address], false).servers.remove(0);
    let settings = Settings { integrations, context_length: Some(512), ..Settings::default() };

    let (answer, events) = ask_with(&server, "Hello", &settings, false).await;
    assert_eq!(answer.unwrap().text, "Heard 1 messages — ✓");
    assert!(events.contains(&r#"ToolCall("search")"#.to_owned()));
    assert_eq!(double.engine().chats[0]["store"], false);
    assert_eq!(double.engine().loads, 1);

    double.engine().steps.push_back(Step::Fail);
    assert_refused(ask_with(&server, "Hello", &settings, false).await.0, Code::ModelFailed, "has crashed");
}

#[test]
fn think_tags_are_found_wherever_the_stream_is_split() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let double = runtime.block_on(async { ModelServer::lm_studio() });
    let server = client(&double);
    let config = ProptestConfig {
        cases: 60,
        rng_seed: proptest::test_runner::RngSeed::Fixed(5),
        ..Default::default()
    };
    proptest!(config, |(reasoning in proptest::option::of("(é|<|</t| )*"), answer in "(<t|x)(é|<think>|</think>| )*", width in 1..9usize)| {
        // With no opening tag, a closing one can end reasoning too.
        let answer = if reasoning.is_some() { answer } else { answer.replace("</think>", "") };
        let whole = reasoning.map_or(answer.clone(), |reasoning| format!("\n<think>{reasoning}</think>\n\n{answer}"));
        let characters: Vec<_> = whole.chars().collect();
        double.engine().steps.push_back(Step::Stream(characters.chunks(width).map(String::from_iter).collect()));
        prop_assert_eq!(runtime.block_on(ask(&server, "Hello")).unwrap().text, answer);
    });
}
