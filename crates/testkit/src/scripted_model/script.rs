//! Reads a request in any dialect, and decides the reply.

use std::time::Duration;

use serde_json::{Value, json};

const VERBS: [&str; 8] = ["fail", "limit", "say", "slow", "write", "shell", "call", "recall"];
const RESULT_TYPES: [&str; 3] = ["tool_result", "function_call_output", "custom_tool_call_output"];

#[derive(Default)]
pub struct Reply {
    pub chunks: Vec<String>,
    pub call: Option<Call>,
    pub pace: Duration,
    pub fails: bool,
    pub is_at_limit: bool,
}

pub struct Call {
    pub namespace: Option<String>,
    pub name: String,
    pub arguments: Value,
}

enum Entry<'a> {
    User(&'a str),
    ToolResult(&'a Value),
}

pub fn decide(body: &Value) -> Reply {
    let (mut seen, mut result) = (Vec::new(), None);
    for entry in history(body) {
        match entry {
            Entry::ToolResult(value) => result = Some(value),
            Entry::User(text) => {
                result.take_if(|_| text.starts_with("[Longarm:"));
                for directive in directives(text) {
                    seen.push(directive);
                    result = None;
                }
            }
        }
    }
    // Requests for titles and summaries offer no tools.
    let Some(&(verb, argument)) = seen.last().filter(|_| items(&body["tools"]).next().is_some()) else {
        return say("Mock title");
    };
    if let Some(result) = result {
        return say(&format!("tool said: {result:.2000}", result = result.to_string()));
    }
    match verb {
        "say" => say(argument),
        "fail" => Reply { fails: true, ..Reply::default() },
        "limit" => Reply { is_at_limit: true, ..Reply::default() },
        "slow" => Reply {
            chunks: (0..4 * argument.parse().unwrap_or(1)).map(|tick: u32| format!("tick{tick} ")).collect(),
            pace: Duration::from_millis(250),
            ..Reply::default()
        },
        "recall" => {
            let all: Vec<_> = seen.iter().map(|(verb, argument)| format!("{verb} {argument}")).collect();
            say(&format!("saw: {}", all.join("; ")))
        }
        _ => match tools(body).find_map(|(namespace, name)| call(verb, argument, namespace, name)) {
            Some(call) => Reply { call: Some(call), ..Reply::default() },
            None => say(&format!("no {verb} tool offered")),
        },
    }
}

fn say(text: &str) -> Reply {
    Reply { chunks: text.split_inclusive(' ').map(str::to_owned).collect(), ..Reply::default() }
}

fn directives(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let inner = text.split("[[").skip(1).filter_map(|rest| Some(rest.split_once("]]")?.0));
    inner.map(|it| it.split_once(' ').unwrap_or((it, ""))).filter(|(verb, _)| VERBS.contains(verb))
}

fn history(body: &Value) -> Vec<Entry<'_>> {
    let is_result = |value: &Value| RESULT_TYPES.iter().any(|kind| value["type"] == *kind);
    let mut entries = Vec::new();
    for message in items(first_of(body, &["messages", "input", "contents"])) {
        if message["role"] == "tool" || is_result(message) {
            entries.push(Entry::ToolResult(first_of(message, &["content", "output"])));
        } else if message["role"] == "user" {
            let content = first_of(message, &["content", "parts"]);
            entries.extend(content.as_str().map(Entry::User));
            entries.extend(items(content).map(|part| {
                if is_result(part) || part["functionResponse"].is_object() {
                    Entry::ToolResult(first_of(part, &["content", "functionResponse"]))
                } else {
                    Entry::User(part["text"].as_str().unwrap_or_default())
                }
            }));
        }
    }
    entries
}

/// The tools on offer, each with its namespace if it has one.
fn tools(body: &Value) -> impl Iterator<Item = (Option<&str>, &str)> {
    items(&body["tools"]).flat_map(|tool| {
        let namespace = tool["name"].as_str().filter(|_| tool["tools"].is_array());
        let alone = std::slice::from_ref(tool.get("function").unwrap_or(tool));
        let members =
            first_of(tool, &["functionDeclarations", "tools"]).as_array().map_or(alone, Vec::as_slice);
        members.iter().filter_map(move |member| Some((namespace, member["name"].as_str()?)))
    })
}

/// The call of this tool that carries out the directive, if it is the tool for that.
fn call(verb: &str, argument: &str, namespace: Option<&str>, name: &str) -> Option<Call> {
    let arguments = match (verb, name) {
        ("write", "write") => json!({ "filePath": argument, "content": "hello\n" }),
        ("write", "Write" | "write_file") => json!({ "file_path": argument, "content": "hello\n" }),
        ("write", "exec_command") => json!({
            "cmd": format!("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {argument}\n+hello\n*** End Patch\nEOF"),
        }),
        ("shell", "bash" | "Bash" | "run_shell_command") => {
            json!({ "command": argument, "description": "test" })
        }
        ("shell", "exec_command") => json!({ "cmd": argument }),
        ("call", _) => {
            let (_, json) = argument.split_once(' ').filter(|(tool, _)| name.ends_with(tool))?;
            serde_json::from_str(json).ok()?
        }
        _ => return None,
    };
    Some(Call { namespace: namespace.map(str::to_owned), name: name.to_owned(), arguments })
}

fn first_of<'a>(object: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().find_map(|key| object.get(key)).unwrap_or(&Value::Null)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
