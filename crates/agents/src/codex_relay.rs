//! Stands between Codex's adapter and Codex, for two settings that the adapter cannot make: asking about every
//! command, and unlocking a conversation as soon as it is closed.
//!
//! The adapter lets us name the program that it starts as Codex, so we name our own.

use std::{
    env,
    ffi::{OsStr, OsString},
    io::{self, BufRead, Write},
    path::PathBuf,
    process::{self, ChildStdin, Command, Stdio},
};

use longarm_machine::{json_text, own_program, process::Launch};
use serde_json::{Value, json};

/// The adapter's name for the program to start.
const ADAPTERS_CHOICE: &str = "CODEX_PATH";
const REAL_CODEX: &str = "LONGARM_RELAY_CODEX";
const SANDBOX: &str = "LONGARM_RELAY_SANDBOX";

/// Makes the adapter start this program. With a `sandbox`, Codex asks, and what is approved runs under that policy.
pub(crate) fn insert(launch: Launch, sandbox: Option<&str>) -> io::Result<Launch> {
    let chosen = launch.env.get(OsStr::new(ADAPTERS_CHOICE)).cloned();
    let found = chosen.or_else(|| Some(adapters_own(&launch)?.into()));
    // An adapter that is run through npx has a copy that we cannot find. Only asking is worth using another.
    let Some(codex) = found.or(sandbox.map(|_| "codex".into())) else { return Ok(launch) };
    Ok(launch
        .env(ADAPTERS_CHOICE, own_program()?)
        .env(REAL_CODEX, codex)
        .env(SANDBOX, sandbox.unwrap_or_default()))
}

fn adapters_own(launch: &Launch) -> Option<PathBuf> {
    let adapter = which::which(&launch.program).ok()?.canonicalize().ok()?;
    adapter.ancestors().find_map(|folder| which::which(folder.join("node_modules/.bin/codex")).ok())
}

/// Does not return if an adapter started this process as Codex. Call it first in `main`.
pub fn relay_if_started_as_codex() {
    if let (Some(codex), Ok(sandbox)) = (env::var_os(REAL_CODEX), env::var(SANDBOX)) {
        process::exit(run(codex, sandbox).unwrap_or_else(|error| {
            eprintln!("longarm: cannot run Codex: {error}");
            1
        }));
    }
}

fn run(codex: OsString, sandbox: String) -> io::Result<i32> {
    let mut command = Command::new(which::which(codex).map_err(io::Error::other)?);
    for ours in [ADAPTERS_CHOICE, REAL_CODEX, SANDBOX] {
        command.env_remove(ours);
    }
    let args = Vec::from_iter(env::args_os().skip(1));
    if args.iter().any(|arg| arg == "app-server") {
        // A closed conversation's lock is then free at once, for the owner to resume it at the desk.
        command.args(["-c", "thread_unload_delay_secs=0"]);
    }
    command.args(args);
    if sandbox.is_empty() {
        return Ok(command.status()?.code().unwrap_or(1));
    }
    let mut codex = command.stdin(Stdio::piped()).spawn()?;
    let input = codex.stdin.take().expect("its input is piped");
    // However this ends, it closes Codex's input, and so ends Codex.
    std::thread::spawn(move || pass_on(input, &sandbox));
    Ok(codex.wait()?.code().unwrap_or(1))
}

fn pass_on(mut codex: ChildStdin, sandbox: &str) -> io::Result<()> {
    for line in io::stdin().lock().split(b'\n') {
        let mut message: Value = serde_json::from_str(&json_text::decode(&line?))?;
        let method = message["method"].as_str().unwrap_or_default();
        let starts_turn = method == "turn/start";
        if starts_turn || ["thread/start", "thread/resume", "thread/fork"].contains(&method) {
            message["params"]["approvalPolicy"] = "untrusted".into();
        }
        if starts_turn {
            message["params"]["sandboxPolicy"] = json!({ "type": sandbox });
        }
        codex.write_all(format!("{message}\n").as_bytes())?;
    }
    Ok(())
}
