use std::{path::Path, time::Duration};

use longarm_agents::{Agent, Conversation, Event, Opening, Prompt, Reply, Runtime, Stance};
use longarm_protocol::{Code, Result};

const PATIENCE: Duration = Duration::from_secs(60);

async fn open(cwd: &Path, flags: &[&str], reopen: Option<&str>, patience: Duration) -> Result<Conversation> {
    let flags: Vec<_> = flags.iter().map(|&flag| flag.to_owned()).collect();
    let agent = Agent::custom("scripted", env!("CARGO_BIN_EXE_scripted-agent"), &flags);
    let launch = agent.launch(Default::default(), cwd, Stance::Asking, cwd, drop).await?;
    let runtime = Runtime::start(&agent, &launch, Stance::Asking, patience.into()).await?;
    runtime.open(Opening { reopen, ..Opening::new(cwd) }).await
}

async fn fresh() -> Conversation {
    open(&std::env::temp_dir(), &[], None, PATIENCE).await.unwrap()
}

async fn said(conversation: &mut Conversation, message: &str) -> Result<String> {
    assert!(conversation.is_ready());
    let mut turn = conversation.send(&Prompt { message, ..Prompt::default() })?;
    let mut said = String::new();
    loop {
        match turn.next().await? {
            Event::Text(text) => said += &text,
            Event::Request(request) => turn.reply(&request, Reply::Allow),
            Event::End(_) => return Ok(said),
            _ => {}
        }
    }
}

fn raw_chunk(session: &str, text: &str) -> String {
    let update =
        format!(r#"{{"sessionUpdate":"agent_message_chunk","content":{{"type":"text","text":"{text}"}}}}"#);
    format!(r#"[[raw {{"method":"session/update","params":{{"sessionId":"{session}","update":{update}}}}}]]"#)
}

#[tokio::test]
async fn a_reopened_conversation_remembers_and_replays_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--state", "state"];
    let mut first = open(folder.path(), &flags, None, PATIENCE).await.unwrap();
    assert_eq!(said(&mut first, "héllo \0 \"world\"").await.unwrap(), "héllo \0 \"world\"");
    let id = first.id().to_owned();
    first.close().await;

    let mut second = open(folder.path(), &flags, Some(&id), PATIENCE).await.unwrap();
    assert_eq!(said(&mut second, "[[recall]]").await.unwrap(), "héllo \0 \"world\"");
    for (flags, id) in [(&flags[..], "unknown"), (&[], &id)] {
        assert_eq!(open(folder.path(), flags, Some(id), PATIENCE).await.err().unwrap().code, Code::PeerLost);
    }
}

#[tokio::test]
async fn an_agent_that_hangs_at_start_fails_with_its_stderr() {
    let (folder, mut patience) = (std::env::temp_dir(), Duration::from_millis(200));
    // On a loaded machine it may not get as far as its stderr in so short a time.
    loop {
        let error = open(&folder, &["--hang-at-start"], None, patience).await.err().unwrap();
        assert_eq!(error.code, Code::AgentFailed);
        assert!(error.message.contains("did not answer initialize"), "{error}");
        if error.message.ends_with("waiting for ever") {
            break;
        }
        patience *= 2;
        assert!(patience < PATIENCE, "{error}");
    }
}

#[tokio::test]
async fn what_agents_add_to_the_protocol_is_tolerated() {
    let script = [
        r#"[[raw {"method":"_auth/status_update","params":{}}]]"#,
        r#"[[raw {"id":"x","method":"fs/write_text_file","params":{}}]]"#,
        r#"[[raw {"method":"session/update","params":{"sessionId":"SESSION","update":{"sessionUpdate":"new","size":"big"}}}]]"#,
        "[[raw ]]",
        &raw_chunk("a-subagent", "not ours"),
        &raw_chunk("SESSION", r"cut \ud83d here"),
    ];
    let said = said(&mut fresh().await, &script.concat()).await.unwrap();
    assert_eq!(said.replace('\u{fffd}', ""), "cut  here");
}

#[tokio::test]
async fn a_large_prompt_and_its_echo_pass_each_other() {
    let message = "x".repeat(4 << 20);
    assert!(said(&mut fresh().await, &message).await.unwrap() == message);
}

#[tokio::test]
async fn speech_on_both_sides_of_a_tool_call_is_kept_apart() {
    assert_eq!(said(&mut fresh().await, "[[say a]][[say b]][[ask ls]]").await.unwrap(), "ab\n\nallowed");
}

#[tokio::test]
async fn a_message_is_text_unless_it_is_sent_as_a_command() {
    let mut conversation = fresh().await;
    assert_eq!(said(&mut conversation, " /logout").await.unwrap(), "Message: /logout");
}

#[test]
fn an_added_agent_gets_the_profile_of_what_it_runs() {
    let profile = |name, program, arg: &str| Agent::custom(name, program, &[arg.to_owned()]).profile.name;
    assert_eq!(profile("work", "npx", "@agentclientprotocol/codex-acp@2.14.1"), "codex");
    assert_eq!(profile("mine", "/opt/bin/opencode", "acp"), "opencode");
    assert_eq!(profile("claude", "./wrapper.sh", ""), "claude");
    assert_eq!(profile("goose", "goose", "acp"), "");
}
