//! The terminals of interactive commands, into which other tasks type.

use std::{collections::HashMap, io::ErrorKind, sync::Arc, time::Duration};

use longarm_machine::process::Keyboard;
use longarm_protocol::{Code, Error, Question, Result, TaskId};
use tokio::{
    sync::{Mutex, OwnedMutexGuard, broadcast},
    time::timeout,
};

use crate::job::{Job, Running};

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
pub(super) struct Terminal<'a> {
    terminals: &'a Terminals,
    command: TaskId,
    shared: Arc<Shared>,
    starting: parking_lot::Mutex<Option<OwnedMutexGuard<Option<Keyboard>>>>,
}

impl Terminals {
    pub(super) fn open(&self, command: TaskId, line: &str, needs_approval: bool) -> Terminal<'_> {
        let (keyboard, screen) = (Arc::new(Mutex::new(None)), broadcast::Sender::new(64));
        let starting = keyboard.clone().try_lock_owned().ok().into();
        let shared = Arc::new(Shared { line: line.to_owned(), needs_approval, keyboard, screen });
        self.0.lock().insert(command, shared.clone());
        Terminal { terminals: self, command, shared, starting }
    }

    /// What `command` prints next becomes the output of `job`.
    pub async fn type_into(&self, job: &Job, running: &Running, command: TaskId, text: &str) -> Result<()> {
        let is_open = || self.0.lock().get(&command).cloned();
        let terminal = is_open().ok_or_else(|| match running.get(command) {
            Some(_) => {
                Code::InvalidArgument.because("That command takes no input. Run it with interactive: true.")
            }
            None => not_running(),
        })?;
        let typing = async {
            let mut keyboard = terminal.keyboard.lock().await;
            job.release_line();
            let keyboard = keyboard.as_mut().ok_or_else(not_running)?;
            if terminal.needs_approval {
                job.approve(Question::Type { text: text.into(), line: terminal.line.clone() }).await?;
            }
            is_open().ok_or_else(not_running)?;
            let screen = terminal.screen.subscribe();
            keyboard.send(text).await.map(|()| screen).map_err(|error| match error.kind() {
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
}

impl Terminal<'_> {
    pub fn connect(&self, keyboard: Keyboard) {
        if let Some(mut place) = self.starting.lock().take() {
            *place = Some(keyboard);
        }
    }

    pub fn show(&self, text: &str) {
        if self.shared.screen.receiver_count() > 0 {
            let _ = self.shared.screen.send(text.to_owned());
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.terminals.0.lock().remove(&self.command);
    }
}

fn not_running() -> Error {
    Code::Conflict.because("That command is not running. task_status says how it stands.")
}
