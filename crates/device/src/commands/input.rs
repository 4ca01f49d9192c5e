//! `task_input`.

use std::{collections::HashMap, io::ErrorKind, sync::Arc, time::Duration};

use longarm_machine::process::Keyboard;
use longarm_protocol::{Access, Code, Error, Result, TaskId, fields, tools::TaskInput};
use tokio::{
    sync::{Mutex, OwnedMutexGuard, broadcast},
    time::timeout,
};

use crate::tasks::{Ask, Job};

/// The command's answer is taken to be over after this much silence, or this long in all.
const SILENCE: Duration = Duration::from_millis(400);
const LONGEST_ANSWER: Duration = Duration::from_secs(3);

/// The interactive commands, by their tasks.
#[derive(Default)]
pub struct Terminals(parking_lot::Mutex<HashMap<TaskId, Arc<Shared>>>);

struct Shared {
    line: String,
    /// Typing into a shell is running a command, so what needed approval to start needs it for input too.
    needs_approval: bool,
    /// Locked until the command has started. Its queue keeps input in order.
    keyboard: Arc<Mutex<Option<Keyboard>>>,
    screen: broadcast::Sender<String>,
}

/// A command's entry among the [`Terminals`], for as long as this lives.
pub(super) struct Terminal {
    job: Arc<Job>,
    shared: Arc<Shared>,
    starting: Option<OwnedMutexGuard<Option<Keyboard>>>,
}

impl Terminal {
    pub fn open(job: &Arc<Job>, line: &str, needs_approval: bool) -> Self {
        let (keyboard, screen) = (Arc::new(Mutex::new(None)), broadcast::Sender::new(64));
        let starting = keyboard.clone().try_lock_owned().ok();
        let shared = Arc::new(Shared { line: line.to_owned(), needs_approval, keyboard, screen });
        job.daemon.terminals.0.lock().insert(job.id, shared.clone());
        Self { job: job.clone(), shared, starting }
    }

    pub fn connect(&mut self, keyboard: Keyboard) {
        if let Some(mut place) = self.starting.take() {
            *place = Some(keyboard);
        }
    }

    pub fn show(&self, text: &str) {
        if self.shared.screen.receiver_count() > 0 {
            let _ = self.shared.screen.send(text.to_owned());
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.job.daemon.terminals.0.lock().remove(&self.job.id);
    }
}

pub async fn type_in(job: Arc<Job>, TaskInput { task_id, mut text }: TaskInput) -> Result<()> {
    job.workspace(Access::Ask)?;
    job.set(fields! { "command_task_id": task_id });
    let is_open = || job.daemon.terminals.0.lock().get(&task_id).cloned();
    let terminal = is_open().ok_or_else(|| match job.daemon.runner.running(task_id) {
        Some(_) => {
            Code::InvalidArgument.because("That command takes no input. Run it with interactive: true.")
        }
        None => not_running(),
    })?;
    if !text.ends_with(|last: char| last.is_control()) {
        text.push('\n');
    }

    let typing = async {
        let mut keyboard = terminal.keyboard.lock().await;
        let keyboard = keyboard.as_mut().ok_or_else(not_running)?;
        if terminal.needs_approval {
            job.approve(ask_to_type(&text, &terminal.line)).await?;
        }
        is_open().ok_or_else(not_running)?;
        let screen = terminal.screen.subscribe();
        keyboard.send(&text).await.map(|()| screen).map_err(|error| match error.kind() {
            ErrorKind::InvalidInput => {
                Code::TooLarge.because(format!("Nothing was typed: {error}. Use a file."))
            }
            _ => not_running(),
        })
    };
    let mut screen = job.unless_stopped(typing).await?;
    // Without this, the screen would stay open after the command's end.
    drop(terminal);
    let answer = async {
        while let Ok(Ok(text)) = timeout(SILENCE, screen.recv()).await {
            job.say(&text).await;
        }
    };
    let _ = timeout(LONGEST_ANSWER, answer).await;
    Ok(())
}

fn ask_to_type(text: &str, line: &str) -> Ask {
    Ask {
        summary: format!("Type {text:?} into: {line}"),
        detail: format!("Type {text:?} into this command, which runs outside any sandbox:\n\n{line}"),
        always: Some(format!("typing {text:?} into the command `{line}`")),
    }
}

fn not_running() -> Error {
    Code::Conflict.because("That command is not running. task_status says how it stands.")
}
