//! The clients against doubles: wire faults, truncation, and the rules for loading.

mod answers;
mod finding;
mod loading;
mod lone_tag;
mod overflow;

use std::sync::Arc;

use longarm_models::{
    Address, Answer, Counted, Event, Fleet, Message, Prompt, Registry, Reload, Role, Server, Settings,
};
use longarm_protocol::{Code, Error, Result};
use longarm_testkit::model_servers::{CHAT, ModelServer};

fn fleet(doubles: &[&ModelServer]) -> Fleet {
    let added: Vec<_> = doubles.iter().map(|double| Address::parse(&double.url()).unwrap()).collect();
    Registry::default().fleet(&added, false)
}

fn client(double: &ModelServer) -> Arc<Server> {
    fleet(&[double]).servers.remove(0)
}

/// One message to the chat model. Also gives what was heard on the way.
async fn ask_with(
    server: &Arc<Server>,
    text: &str,
    settings: &Settings,
    reload: bool,
) -> (Result<Answer>, Vec<String>) {
    let messages = [Message::new(Role::User, text)];
    let reload = if reload { Reload::Asked } else { Reload::Never };
    let prompt = Prompt { messages: &messages, counted: Counted::default(), settings, reload };
    let mut events = Vec::new();
    (server.chat(CHAT, prompt, &mut |event: Event<'_>| events.push(format!("{event:?}"))).await, events)
}

async fn ask(server: &Arc<Server>, text: &str) -> Result<Answer> {
    ask_with(server, text, &Settings::default(), false).await.0
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, code: Code, words: &str) {
    let Err(Error { code: given, message, .. }) = result else { panic!("expected {code:?}: {words}") };
    assert!(
        given == code && message.contains(words),
        "expected {code:?} with {words:?}, got {given:?}: {message}"
    );
}
