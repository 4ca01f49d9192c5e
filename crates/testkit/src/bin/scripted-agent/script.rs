//! The directives of a prompt, run in order. Relative paths start at the conversation's folder.
//!
//! | Directive | Effect |
//! |---|---|
//! | `[[say TEXT]]` | Says it. |
//! | `[[sleep MS]]`, `[[wait PATH]]` | Pauses that long, or until the file exists. A cancel ends both. |
//! | `[[append PATH TEXT]]` | Appends a line: a record, apart from Longarm's, that the work ran. |
//! | `[[flood BYTES]]` | Says that many bytes of 64-byte lines: the line's number from 0, in 63 digits. |
//! | `[[recall]]` | Says the earlier prompts, a line each. |
//! | `[[pid]]`, `[[model]]`, `[[mode]]`, `[[env NAME]]` | Says its process id, its model, its mode, or a variable (`unset`). |
//! | `[[attachments]]` | Says the prompt's other blocks, as JSON. |
//! | `[[usage USED SIZE]]` | Reports how full its context is. |
//! | `[[ask COMMAND]]` | Asks to run it, and says `allowed` or `denied`. Runs nothing. A JSON object is sent as the whole input. |
//! | `[[question TEXT]]` | Asks it, with the options Red and Blue alone, and says the reply as JSON. |
//! | `[[end]]` | Ends the turn, and goes on with the rest by itself. |
//! | `[[run COMMAND]]` | Runs it with `sh` unasked, and says what it printed. |
//! | `[[write PATH TEXT]]` | Asks to write the file, and says `written` or `denied`. |
//! | `[[orphan PATH]]` | Starts a lasting command in another process group, and appends its id there. |
//! | `[[stubborn]]` | Ignores a cancel from here on. |
//! | `[[fail TEXT]]`, `[[stop REASON]]` | Ends the turn with that error, or that stop reason. |
//! | `[[limit PATH]]` | If the file exists, ends the turn at a usage limit that is lifted at the time in it. |
//! | `[[crash]]`, `[[garbage]]`, `[[endless]]` | Exits; prints a message that breaks off; prints a line with no end. |
//! | `[[raw LINE]]` | Prints the line, with `SESSION` replaced by the conversation's id, and `BAD_BYTE` by 0xFF. |

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::Answer;
use crate::wire::{self, Inbox};

const REMEMBERED_PROMPTS: usize = 1000;
const FLOOD_LINE: usize = 64;
const FLOOD_CHUNK: usize = 256 * FLOOD_LINE;

#[derive(Clone)]
pub struct Session {
    pub id: String,
    pub cwd: PathBuf,
    pub model: &'static str,
    pub mode: Value,
    pub prompts: Vec<String>,
}

impl Session {
    pub fn remember(&mut self, prompt: &str) {
        if self.prompts.len() < REMEMBERED_PROMPTS {
            self.prompts.push(prompt.to_owned());
        }
    }
}

#[derive(Clone)]
pub struct Turn {
    session: Session,
    blocks: Value,
    inbox: Arc<Inbox>,
}

impl Turn {
    pub fn new(session: Session, blocks: Value, inbox: Arc<Inbox>) -> Self {
        Self { session, blocks, inbox }
    }

    pub fn run(mut self, script: &str) -> Answer {
        if let Some((now, later)) = script.split_once("[[end]]") {
            let (by_itself, later) = (self.clone(), later.to_owned());
            let answer = self.run(now);
            std::thread::spawn(move || by_itself.run(&later));
            return answer;
        }
        for (directive, _) in script.split("[[").skip(1).filter_map(|rest| rest.split_once("]]")) {
            match first_word(directive) {
                ("fail", text) => return Err((-32603, text.to_owned())),
                ("limit", path) => {
                    if let Ok(time) = fs::read_to_string(self.session.cwd.join(path)) {
                        return Err((wire::AT_LIMIT, time));
                    }
                }
                ("stop", reason) => return Ok(json!({ "stopReason": reason })),
                ("stubborn", _) => self.inbox = Arc::default(),
                (verb, argument) => self.step(verb, argument),
            }
            if self.inbox.is_cancelled() {
                return Ok(json!({ "stopReason": "cancelled" }));
            }
        }
        Ok(json!({ "stopReason": "end_turn" }))
    }

    fn step(&self, verb: &str, argument: &str) {
        let (first, rest) = first_word(argument);
        match verb {
            "say" => self.say(argument),
            "sleep" => self.inbox.sleep_unless_cancelled(Duration::from_millis(number(argument) as u64)),
            "wait" => {
                while !self.session.cwd.join(argument).exists() && !self.inbox.is_cancelled() {
                    self.inbox.sleep_unless_cancelled(Duration::from_millis(10));
                }
            }
            "append" => append_line(&self.session.cwd.join(first), rest),
            "flood" => self.flood(number(argument)),
            "recall" => self.say(&self.session.prompts.join("\n")),
            "pid" => self.say(&format!("{}{}", std::process::id(), namespace())),
            "model" => self.say(self.session.model),
            "mode" => self.say(self.session.mode.as_str().unwrap_or("unset")),
            "env" => self.say(std::env::var(argument).as_deref().unwrap_or("unset")),
            "attachments" => self.say(&json!(self.blocks.as_array().map(|all| &all[1..])).to_string()),
            "usage" => self.update(
                json!({ "sessionUpdate": "usage_update", "used": number(first), "size": number(rest) }),
            ),
            "ask" => {
                let mut call = command_call(argument);
                if let Ok(input @ Value::Object(_)) = serde_json::from_str(argument) {
                    call["rawInput"] = input;
                }
                let allowed = self.call_tool(call, true, || ());
                self.say(if allowed { "allowed" } else { "denied" });
            }
            "question" => {
                let colour = json!({ "colour": { "type": "string", "enum": ["Red", "Blue"] } });
                let form = json!({ "mode": "form", "message": argument, "requestedSchema": { "properties": colour } });
                wire::send(&format!(
                    "{}\n",
                    json!({ "id": 0, "method": "elicitation/create", "params": form })
                ));
                self.say(&self.inbox.next_answer().to_string());
            }
            "run" => drop(self.call_tool(command_call(argument), false, || self.run_command(argument))),
            "write" => self.write(&self.session.cwd.join(first), rest),
            "orphan" => drop(self.call_tool(command_call("sleep 600"), false, || self.orphan(argument))),
            "crash" => crash(),
            "garbage" => {
                eprintln!("scripted-agent: printing garbage");
                wire::send("{\"jsonrpc\":\"2.0\",\"result\":{broken\n");
                self.inbox.sleep_unless_cancelled(Duration::from_secs(600));
            }
            "endless" => loop {
                wire::send(&"x".repeat(FLOOD_CHUNK));
            },
            "raw" => {
                let line = format!("{}\n", argument.replace("SESSION", &self.session.id));
                wire::send(&line.split("BAD_BYTE").map(str::as_bytes).collect::<Vec<_>>().join(&0xFF));
            }
            unknown => self.say(&format!("unknown directive {unknown}")),
        }
    }

    fn say(&self, text: &str) {
        wire::send(&wire::chunk(&self.session.id, "agent_message_chunk", text));
    }

    fn update(&self, update: Value) {
        wire::send(&wire::update(&self.session.id, update));
    }

    fn flood(&self, bytes: usize) {
        for start in (0..bytes).step_by(FLOOD_CHUNK).take_while(|_| !self.inbox.is_cancelled()) {
            let lines = start / FLOOD_LINE..(start + FLOOD_CHUNK) / FLOOD_LINE;
            let text: String = lines.map(|line| format!("{line:063}\n")).collect();
            self.say(&text[..FLOOD_CHUNK.min(bytes - start)]);
        }
    }

    fn write(&self, path: &Path, text: &str) {
        let diff = json!({ "type": "diff", "path": path, "oldText": fs::read_to_string(path).ok(), "newText": text });
        let call = json!({
            "kind": "edit", "title": format!("Write {}", path.display()),
            "locations": [{ "path": path }], "content": [diff],
        });
        let written = self.call_tool(call, true, || fs::write(path, text).unwrap_or_else(|_| crash()));
        self.say(if written { "written" } else { "denied" });
    }

    fn run_command(&self, command: &str) {
        let output = self.shell(command).output().expect("sh starts");
        self.say(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }

    fn orphan(&self, record: &str) {
        let script = r#"setsid sleep 600 >/dev/null 2>&1 & echo "$!$1" >>"$0""#;
        self.shell(script).args([record, &namespace()]).stdout(Stdio::null()).status().expect("sh starts");
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(&self.session.cwd).stdin(Stdio::null());
        command
    }

    /// Announces a tool call and does its work, if allowed. As with some real agents, the request names
    /// the call only by its id.
    fn call_tool(&self, mut call: Value, ask: bool, work: impl FnOnce()) -> bool {
        let id = uuid::Uuid::new_v4().to_string();
        call["sessionUpdate"] = "tool_call".into();
        call["toolCallId"] = id.as_str().into();
        self.update(call);
        let allowed = !ask
            || {
                let request = json!({ "jsonrpc": "2.0", "id": id, "method": "session/request_permission", "params": {
                "sessionId": self.session.id,
                "toolCall": { "toolCallId": id },
                "options": [
                    { "optionId": "always", "name": "Always", "kind": "allow_always" },
                    { "optionId": "no", "name": "No", "kind": "reject_once" },
                    { "optionId": "yes", "name": "Yes", "kind": "allow_once" },
                ],
            } });
                wire::send(&format!("{request}\n"));
                self.inbox.next_answer()["outcome"]["optionId"] == "yes"
            };
        if allowed {
            work();
        }
        let status = if allowed { "completed" } else { "failed" };
        self.update(json!({ "sessionUpdate": "tool_call_update", "toolCallId": id, "status": status }));
        allowed
    }
}

fn command_call(command: &str) -> Value {
    json!({ "kind": "execute", "title": "Run a command", "rawInput": { "command": command } })
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

fn number(text: &str) -> usize {
    text.trim().parse().unwrap_or_else(|_| crash())
}

pub fn append_line(path: &Path, line: &str) {
    let file = fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())).unwrap_or_else(|_| crash());
}

pub fn crash() -> ! {
    eprintln!("scripted-agent: crashing");
    std::process::exit(3)
}

/// In a sandbox, a process's id means something only together with this.
fn namespace() -> String {
    fs::read_link("/proc/self/ns/pid").map_or(String::new(), |name| format!(" {}", name.display()))
}
