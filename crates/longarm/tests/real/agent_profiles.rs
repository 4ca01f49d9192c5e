//! What each profile says of its agent, against the real one.

use std::{fs, path::PathBuf, time::Duration};

use longarm_agents::{
    Agent, Ask, Conversation, Event, Knob, Opening, Prompt, Reply, Runtime, Stance, ToolKind,
};
use longarm_machine::{
    attachments::{Image, Text},
    environment,
};
use longarm_protocol::{Code, Result};
use longarm_testkit::scripted_model::{KEY, ScriptedModel};

use crate::rig::{RealAgent, for_each_agent};

pub const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

struct Bench {
    real: RealAgent,
    model: ScriptedModel,
    cwd: PathBuf,
    signed_in: bool,
}

impl Bench {
    async fn start(&self, stance: Stance) -> Result<Runtime> {
        let (home, command) = (std::env::home_dir().unwrap(), self.real.command());
        let agent = Agent::custom(self.real.name(), &command[0], &command[1..]);
        let mut launch =
            agent.launch(environment::inherited(), &self.cwd, stance, &home.join("support"), drop).await?;
        for (name, value) in self.real.configure(&home, &self.model.url) {
            if self.signed_in || value != KEY {
                launch = launch.env(name, value);
            }
        }
        if self.real == RealAgent::Codex {
            // The relay is part of the product's program, which this process is not.
            launch = launch.env("CODEX_PATH", env!("CARGO_BIN_EXE_longarm"));
        }
        if !self.signed_in && self.real == RealAgent::Codex {
            let settings = home.join(".codex/config.toml");
            let with_key = fs::read_to_string(&settings).unwrap();
            fs::write(
                settings,
                with_key.replace(r#"env_key = "OPENAI_API_KEY""#, "requires_openai_auth = true"),
            )
            .unwrap();
        }
        Runtime::start(&agent, &launch, stance, Duration::from_secs(120).into()).await
    }

    async fn open(&self, stance: Stance, model: Option<&str>, reopen: Option<&str>) -> Result<Conversation> {
        let mut conversation =
            self.start(stance).await?.open(Opening { reopen, ..Opening::new(&self.cwd) }).await?;
        if let Some(model) = model {
            conversation.set(Knob::Model, model).await?;
        }
        Ok(conversation)
    }

    fn write(&self, name: &str) -> String {
        format!("[[write {}]]", self.cwd.join(name).display())
    }

    /// The latest request that was part of a turn, and not for a title.
    fn last_request(&self) -> String {
        let request = self.model.requests().into_iter().rfind(|request| request.body["tools"][0].is_object());
        request.map(|request| format!("{} {}", request.path, request.body)).unwrap()
    }
}

/// What the agent said, and what it asked for.
async fn turn(
    conversation: &mut Conversation,
    prompt: Prompt<'_>,
    allow: bool,
) -> Result<(String, Vec<ToolKind>)> {
    assert!(conversation.is_ready());
    let mut turn = conversation.send(&prompt)?;
    let (mut said, mut asked) = (String::new(), Vec::new());
    loop {
        match turn.next().await? {
            Event::Text(text) => said += &text,
            Event::Request(request) => {
                if let Ask::Permission(call) = &request.ask {
                    asked.push(call.kind);
                }
                turn.reply(&request, if allow { Reply::Allow } else { Reply::Deny });
            }
            Event::End(_) => return Ok((said, asked)),
            _ => {}
        }
    }
}

fn text(message: &str) -> Prompt<'_> {
    Prompt { message, ..Prompt::default() }
}

for_each_agent!(holds_true);

async fn holds_true(real: RealAgent) {
    let cwd = std::env::home_dir().unwrap().join("project");
    fs::create_dir(&cwd).unwrap();
    let mut bench = Bench { real, model: ScriptedModel::start().await, cwd, signed_in: true };
    let (choice, sent_as) = match real {
        RealAgent::Codex => ("gpt-5.5", r#""model":"gpt-5.5""#),
        RealAgent::Claude => ("haiku", r#""model":"claude-haiku"#),
        RealAgent::OpenCode => ("mock/m2", r#""model":"m2""#),
        RealAgent::Gemini => ("gemini-2.5-pro", "/models/gemini-2.5-pro"),
    };

    let mut asking = bench.open(Stance::Asking, Some(choice), None).await.unwrap();
    assert_eq!(turn(&mut asking, text(&bench.write("a.txt")), true).await.unwrap().1, [ToolKind::Edit]);
    let (said, asked) = turn(&mut asking, text("[[shell cat a.txt]]"), true).await.unwrap();
    assert!(said.contains("hello"), "{said}");
    assert_eq!(asked.len(), 1, "even a command that only reads is asked about");
    let (said, asked) =
        turn(&mut asking, text("[[shell git config safe.bareRepository]]"), true).await.unwrap();
    assert!(said.contains("explicit") && asked == [ToolKind::Execute], "{said}");
    let error = turn(&mut asking, text("[[fail]]"), true).await.unwrap_err();
    assert_eq!(error.code, Code::AgentFailed, "{error}");
    let images = [Image { path: "pixel.png".into(), mime_type: "image/png", base64: PIXEL.into() }];
    let files = [Text { path: "notes.txt".into(), text: "attached text".into() }];
    turn(
        &mut asking,
        Prompt { message: "[[say seen]]", files: &files, images: &images, is_command: false },
        true,
    )
    .await
    .unwrap();
    for part in [sent_as, "attached text", "image/png"] {
        assert!(bench.last_request().contains(part), "{part} did not reach the model");
    }
    let id = asking.id().to_owned();
    asking.close().await;

    let mut read_only = bench.open(Stance::ReadOnly, Some(choice), Some(&id)).await.unwrap();
    let (said, _) = turn(&mut read_only, text("[[recall]]"), false).await.unwrap();
    assert!(said.starts_with("saw: ") && said.contains("say seen"), "{said}");
    assert!(bench.last_request().contains(sent_as));
    for attempt in [&bench.write("b.txt"), "[[shell touch b.txt]]"] {
        turn(&mut read_only, text(attempt), false).await.unwrap();
        assert!(!bench.cwd.join("b.txt").exists());
    }
    drop(read_only);

    let unknown = Some("0b8a4d0e-52c1-4f7e-9d57-3f1c2a6b7e90");
    assert_eq!(bench.open(Stance::Asking, None, unknown).await.err().unwrap().code, Code::PeerLost);

    bench.signed_in = false;
    let attempt =
        async { turn(&mut bench.open(Stance::Asking, None, None).await?, text("[[say hi]]"), true).await };
    let error = attempt.await.unwrap_err();
    assert_eq!(error.code, Code::AgentAuthRequired, "{error}");
}
