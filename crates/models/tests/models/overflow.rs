//! LM Studio does not reliably refuse a prompt that is too long, so the client must.

use longarm_models::{Cut, Message, Role, Settings};
use longarm_protocol::Code;
use longarm_testkit::model_servers::{CHAT, EMBEDDING, ModelServer, Overflow, Step};

use crate::{ask, ask_with, assert_refused, client};

fn loaded_with(context_length: usize) -> ModelServer {
    let double = ModelServer::lm_studio();
    double.engine().load(CHAT, context_length);
    double
}

#[tokio::test]
async fn a_prompt_is_read_whole_or_refused_whatever_the_tokenizer_and_overflow_setting() {
    let double = loaded_with(512);
    let server = client(&double);
    for overflow in
        [Overflow::TruncateMiddle, Overflow::HttpError, Overflow::ErrorInside200, Overflow::EmptyAnswer]
    {
        // With two bytes a token, the estimate is a third too low.
        for (bytes_per_token, tokens_per_word) in [(6, 1), (2, 2)] {
            for tokens in [100, 480, 510, 600, 5000] {
                double.engine().overflow = overflow;
                double.engine().bytes_per_token = bytes_per_token;
                let result = ask(&server, &"word ".repeat(tokens / tokens_per_word)).await;
                if tokens <= 480 {
                    assert_eq!(result.unwrap().used as usize, 4 + tokens + 5);
                } else {
                    assert_refused(result, Code::ContextOverflow, "a context of 512");
                }
            }
        }
    }
}

#[tokio::test]
async fn a_server_that_admits_to_reading_too_little_fails_the_turn() {
    let double = ModelServer::ollama();
    double.engine().steps.push_back(Step::ReadOnly(40));
    assert_refused(ask(&client(&double), &"word ".repeat(3000)).await, Code::ContextOverflow, "dropped part");
}

#[tokio::test]
async fn an_answer_stops_at_the_end_of_the_context() {
    let double = loaded_with(256);
    double.engine().steps.push_back(Step::Say("on ".repeat(999)));
    let answer = ask(&client(&double), "Hello").await.unwrap();
    assert_eq!(answer.cut, Some(Cut::ContextFull));
    assert!(double.engine().chats[0]["max_tokens"].as_u64().unwrap() <= 256 - 5);
}

#[tokio::test]
async fn reload_grows_the_context_up_to_the_models_most() {
    let double = loaded_with(512);
    let (server, settings) = (client(&double), Settings::default());
    let answer = ask_with(&server, &"word ".repeat(1500), &settings, true).await.0.unwrap();
    assert_eq!((answer.size, answer.reloaded), (4096, true));
    let hopeless = ask_with(&server, &"word ".repeat(90_000), &settings, true).await.0;
    assert_refused(hopeless, Code::ContextOverflow, "A reload cannot help");
    assert_eq!(double.engine().loaded.iter().map(|loaded| loaded.context_length).collect::<Vec<_>>(), [4096]);
}

#[tokio::test]
async fn a_history_larger_than_the_context_is_summarised_with_nothing_left_out() {
    let double = loaded_with(512);
    let messages: Vec<_> =
        (0..40).map(|turn| Message::new(Role::User, format!("{} §{turn}", "word ".repeat(50)))).collect();
    client(&double).summarise(CHAT, &messages, None, &Settings::default(), &mut |_| {}).await.unwrap();
    let chats = &double.engine().chats;
    let summarising = chats.iter().filter(|chat| chat["max_tokens"] != 1);
    let read: String = summarising.map(|chat| chat["messages"].to_string()).collect();
    assert_eq!(read.matches('§').count(), 40);
}

#[tokio::test]
async fn text_that_is_not_prose_is_not_underestimated() {
    let double = loaded_with(4096);
    double.engine().bytes_per_token = 2;
    for text in ["acgt".repeat(2100), "λόγος".repeat(850)] {
        assert_refused(ask(&client(&double), &text).await, Code::ContextOverflow, "a context of 4096");
    }
}

#[tokio::test]
async fn a_text_is_embedded_whole_or_refused() {
    let double = ModelServer::lm_studio();
    double.engine().load(EMBEDDING, 512);
    let server = client(&double);
    let embed =
        async |words| server.embed(EMBEDDING, &["a".into(), "word ".repeat(words)], None, &mut |_| {}).await;
    assert_eq!(embed(500).await.unwrap()[1].iter().sum::<f32>(), 2000.0);
    assert_refused(embed(520).await, Code::ContextOverflow, "texts[1]");
}
