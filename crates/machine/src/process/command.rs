//! A shell command whose output is read as one stream of text.

use std::{
    io,
    path::{Path, PathBuf},
    pin::pin,
    time::Duration,
};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use super::{Launch, Reader, Stream, Tree, Writer, colours::Colours, exit_code, reader, writer};
use crate::{environment, time_limit::within};

/// How long a stopped command may take to clean up.
const GRACE: Duration = Duration::from_secs(2);

/// How long to listen for more once the tree has gone. Only a process outside it, such as a server
/// that was handed the stream, can keep the stream open for that long.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// A command line for this system's shell, with no secrets and nothing that waits for a person unseen.
pub fn shell(line: &str, cwd: &Path) -> Launch {
    #[cfg(unix)]
    let launch = {
        // Callers write bash, whatever the owner's own shell is.
        static SHELL: std::sync::LazyLock<PathBuf> =
            std::sync::LazyLock::new(|| environment::find_program("bash").unwrap_or("/bin/sh".into()));
        unattended(&*SHELL, cwd).args(["-c", "--", line])
    };
    #[cfg(windows)]
    let launch = {
        let script = format!(
            "[Console]::OutputEncoding = [Text.UTF8Encoding]::new()\n{line}\n\
             if (-not $?) {{ if ($LASTEXITCODE) {{ exit $LASTEXITCODE }} else {{ exit 1 }} }}"
        );
        unattended("powershell", cwd).args(["-NoProfile", "-Command", &script])
    };
    launch
}

/// Any program, in the surroundings that [`shell`] gives.
pub(crate) fn unattended(program: impl Into<PathBuf>, cwd: &Path) -> Launch {
    let launch = Launch::new(program, environment::for_work_in(cwd, environment::without_secrets()), cwd);
    let unattended = [
        ("PAGER", "cat"),
        ("GIT_PAGER", "cat"),
        ("GIT_EDITOR", "false"),
        ("GCM_INTERACTIVE", "never"),
        ("SSH_ASKPASS_REQUIRE", "never"),
        ("PYTHONUNBUFFERED", "1"),
    ];
    let mut launch = unattended.into_iter().fold(launch, |launch, (name, value)| launch.env(name, value));
    // A service has none, and tests can give other results than in a terminal without it.
    launch.env.entry("TERM".into()).or_insert("xterm-256color".into());
    launch
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    TimedOut,
    Cancelled,
}

pub struct Command {
    tree: Tree,
    output: Reader,
}

/// Types into an interactive command.
pub struct Keyboard {
    keys: Writer,
    #[cfg(unix)]
    terminal: crate::terminal::Terminal,
}

impl Keyboard {
    /// Fails with [`io::ErrorKind::InvalidInput`], having typed nothing, if the text cannot arrive whole.
    pub async fn send(&mut self, text: &str) -> io::Result<()> {
        #[cfg(unix)]
        self.terminal.check_fits(text)?;
        self.keys.write_all(text.as_bytes()).await?;
        self.keys.flush().await
    }
}

impl Command {
    /// Starts it with no input and no terminal.
    pub async fn start(launch: &Launch) -> io::Result<Self> {
        Ok(Self::start_on_pipes(launch).await?.0)
    }

    /// Starts it on a terminal. On Windows it gets pipes instead.
    pub async fn start_interactive(launch: &Launch) -> io::Result<(Self, Keyboard)> {
        // Nobody sees a screen, so nothing should be drawn on one.
        let launch = &launch.clone().env("TERM", "dumb");
        #[cfg(unix)]
        {
            let (terminal, theirs) = crate::terminal::Terminal::open()?;
            let command = Self::start_on(launch, theirs.try_clone()?, theirs, terminal.screen()?).await?;
            Ok((command, Keyboard { keys: terminal.keyboard()?, terminal }))
        }
        #[cfg(windows)]
        Self::start_on_pipes(launch).await.map(|(command, keys)| (command, Keyboard { keys }))
    }

    async fn start_on_pipes(launch: &Launch) -> io::Result<(Self, Writer)> {
        let (their_input, input) = io::pipe()?;
        let (output, their_output) = io::pipe()?;
        let command =
            Self::start_on(launch, their_input.into(), their_output.into(), reader(output)?).await?;
        Ok((command, writer(input)?))
    }

    /// Output and errors share one stream, since nothing else keeps them in order.
    async fn start_on(launch: &Launch, input: Stream, both: Stream, output: Reader) -> io::Result<Self> {
        Ok(Self { tree: Tree::spawn_on(launch, [input, both.try_clone()?, both]).await?, output })
    }

    /// Hands all output to `sink`, and returns once no process is left. A slow sink slows the command.
    pub async fn finish<Stored: Future<Output = ()>>(
        mut self,
        time_limit: Duration,
        cancel: &CancellationToken,
        sink: impl FnMut(String) -> Stored,
    ) -> io::Result<Ending> {
        let gone = CancellationToken::new();
        let supervise = async {
            let _gone = gone.drop_guard_ref();
            let ending = tokio::select! {
                biased;
                waited = within(time_limit, self.tree.wait()) => match waited {
                    Ok(status) => return Ok(Ending::Exited(exit_code(status?))),
                    Err(_) => Ending::TimedOut,
                },
                () = cancel.cancelled() => Ending::Cancelled,
            };
            self.tree.stop(GRACE).await.map(|_| ending)
        };
        tokio::join!(supervise, drain(&mut self.output, &gone, sink)).0
    }
}

async fn drain<Stored: Future<Output = ()>>(
    output: &mut Reader,
    gone: &CancellationToken,
    mut sink: impl FnMut(String) -> Stored,
) {
    let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
    let (mut bytes, mut colours) = (Vec::with_capacity(64 * 1024), Colours::default());
    loop {
        bytes.clear();
        let read = {
            let mut reading = pin!(output.read_buf(&mut bytes));
            match gone.run_until_cancelled(&mut reading).await {
                Some(read) => read,
                None => within(LAST_WORDS, reading).await.unwrap_or(Ok(0)),
            }
        };
        // A terminal reports its end as an error.
        let last = !matches!(read, Ok(1..));
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = decoder.decode_to_string(&bytes, &mut text, last);
        let text = colours.strip(text, last);
        if !text.is_empty() {
            sink(text).await;
        }
        if last {
            return;
        }
    }
}
