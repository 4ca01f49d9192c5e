use std::sync::Arc;

use futures_util::future::join_all;
use longarm_models::{Counted, Event, Message, Phase, Prompt, Reload, Role, Server, Settings};
use longarm_protocol::{Code, Result};
use longarm_testkit::model_servers::{CHAT, ModelServer, Step};
use tokio::{sync::Notify, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::{ask, ask_with, assert_refused, client};

/// Starts a turn, and returns once it has reached `phase`.
async fn turn_in(phase: Phase, server: &Arc<Server>, context_length: u32) -> JoinHandle<Result<String>> {
    let (server, reached) = (server.clone(), Arc::new(Notify::new()));
    let tell = reached.clone();
    let turn = tokio::spawn(async move {
        let settings = Settings { context_length: Some(context_length), ..Settings::default() };
        let messages = [Message::new(Role::User, "Hello")];
        let prompt = Prompt {
            messages: &messages,
            counted: Counted::default(),
            settings: &settings,
            reload: Reload::Asked,
        };
        let mut listen = |event: Event<'_>| {
            if event == Event::Phase(phase) {
                tell.notify_one();
            }
        };
        Ok(server.chat(CHAT, prompt, &mut listen).await?.text)
    });
    reached.notified().await;
    turn
}

#[tokio::test]
async fn parallel_calls_cause_one_load() {
    let double = ModelServer::lm_studio();
    let server = client(&double);
    for answer in join_all((0..12).map(|_| ask(&server, "Hello"))).await {
        answer.unwrap();
    }
    assert_eq!(double.engine().loads, 1);
}

#[tokio::test]
async fn a_cancelled_load_is_not_followed_by_a_second() {
    let (double, gate) = (ModelServer::lm_studio(), CancellationToken::new());
    double.engine().loads_wait_for = Some(gate.clone());
    let server = client(&double);
    let first = turn_in(Phase::Loading, &server, 512).await;
    first.abort();
    assert!(first.await.unwrap_err().is_cancelled());
    let second = turn_in(Phase::Waiting, &server, 512).await;
    gate.cancel();
    second.await.unwrap().unwrap();
    assert_eq!(double.engine().loads, 1);
}

#[tokio::test]
async fn a_model_is_never_unloaded_under_a_turn() {
    let (double, gate) = (ModelServer::lm_studio(), CancellationToken::new());
    double.engine().steps.push_back(Step::Stall(gate.clone()));
    let server = client(&double);
    let running = turn_in(Phase::Answering, &server, 512).await;
    assert_refused(server.unload(CHAT).await, Code::Conflict, "in use");
    assert_refused(server.stop().await, Code::Conflict, "in use");
    let reloading = turn_in(Phase::Waiting, &server, 1024).await;
    server.models().await.unwrap();
    assert_eq!(double.engine().loaded[0].context_length, 512);

    gate.cancel();
    assert_eq!(running.await.unwrap().unwrap(), "Well then.");
    reloading.await.unwrap().unwrap();
    assert_eq!(double.engine().loaded[0].context_length, 1024);
    assert!(server.unload(CHAT).await.unwrap());
    assert_eq!(double.engine().loaded, []);
}

#[tokio::test]
async fn the_roomiest_copy_answers() {
    let double = ModelServer::lm_studio();
    double.engine().load(CHAT, 512);
    double.engine().load(CHAT, 2048);
    assert_eq!(ask(&client(&double), "Hello").await.unwrap().size, 2048);
    assert_eq!(double.engine().chats[0]["model"], "acme/chat:2");
}

#[tokio::test]
async fn a_context_above_the_models_maximum_is_refused_unless_the_user_loaded_it_so() {
    let double = ModelServer::lm_studio();
    let (server, settings) =
        (client(&double), Settings { context_length: Some(9000), ..Settings::default() });
    let check = async || server.check(&server.model(CHAT).await?.1, &settings);
    assert_refused(check().await, Code::InvalidArgument, "at most 8192");
    double.engine().load(CHAT, 9000);
    check().await.unwrap();
    assert_eq!(ask_with(&server, "Hello", &settings, false).await.0.unwrap().size, 9000);
}
