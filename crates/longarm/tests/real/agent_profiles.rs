//! Each profile's asking stance against its real agent.

use std::{fs, time::Duration};

use longarm_agents::{Agent, Conversation, Event, Opening, Prompt, Runtime, Stance};
use longarm_testkit::scripted_model::ScriptedModel;

use crate::rig::{RealAgent, isolated};

/// What the agent said, and what it asked for. Everything is allowed.
async fn turn(conversation: &mut Conversation, message: &str) -> (String, Vec<String>) {
    assert!(conversation.is_ready());
    let mut turn = conversation.send(&Prompt { message, ..Prompt::default() }).unwrap();
    let (mut said, mut asked) = (String::new(), Vec::new());
    loop {
        match turn.next().await.unwrap() {
            Event::Text(text) => said += &text,
            Event::Permission(permission) => {
                println!("asked {:?}", permission.call);
                asked.push(format!("{:?}", permission.call.kind));
                turn.answer(permission, true);
            }
            Event::Tool(call) => println!("{call:?}"),
            Event::Usage { .. } => {}
            Event::End(_) => {
                println!("{message} => {said:?}");
                return (said, asked);
            }
        }
    }
}

async fn asks_before_it_acts(real: RealAgent) {
    let (home, model) = (std::env::home_dir().unwrap(), ScriptedModel::start().await);
    let cwd = home.join("project");
    fs::create_dir(&cwd).unwrap();
    let command = real.command();
    let agent = Agent::custom(real.name(), &command[0], &command[1..]);
    let mut launch = agent.launch(&cwd, Stance::Asking, &home, drop).await.unwrap();
    for (name, value) in real.configure(&home, &model.url) {
        launch = launch.env(name, value);
    }
    let runtime = Runtime::start(&agent, &launch, Duration::from_secs(120)).await.unwrap();
    let opening = Opening { cwd: &cwd, stance: Stance::Asking, model: None, reopen: None };
    let mut conversation = runtime.open(opening).await.unwrap();

    assert!(turn(&mut conversation, "[[say one two three]]").await.0.ends_with("one two three"));
    assert_eq!(turn(&mut conversation, &format!("[[write {}/a.txt]]", cwd.display())).await.1, ["Edit"]);
    assert_eq!(turn(&mut conversation, "[[shell cat a.txt #escalate]]").await.1, ["Execute"]);
    turn(&mut conversation, "[[shell cat a.txt]]").await;
}

#[test]
fn codex() {
    isolated(asks_before_it_acts(RealAgent::Codex));
}

#[test]
fn claude() {
    isolated(asks_before_it_acts(RealAgent::Claude));
}

#[test]
fn opencode() {
    isolated(asks_before_it_acts(RealAgent::OpenCode));
}

#[test]
fn gemini() {
    isolated(asks_before_it_acts(RealAgent::Gemini));
}
