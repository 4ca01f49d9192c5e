//! Runs one of the owner's programs, outside any checkout.

use std::{ffi::OsStr, io, path::Path, time::Duration};

use longarm_machine::{
    environment::Environment,
    process::{Launch, Pipes, Reader, Tree},
    time_limit::within,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const TEXT_LIMIT: u64 = 64 << 10;
const ANSWERING: Duration = Duration::from_secs(15);

pub struct Finished<T> {
    pub output: T,
    pub complaint: String,
    pub code: Option<i32>,
}

pub fn launch(program: &Path, mut environment: Environment) -> Launch {
    // A checkout's settings could choose another host, or name a program for git to run.
    environment.retain(|name, _| name != OsStr::new("GIT_DIR") && name != OsStr::new("GIT_WORK_TREE"));
    Launch::new(program, environment, program.ancestors().last().unwrap_or(program))
}

/// Dropping the future ends the program.
pub async fn run<T, F: Future<Output = io::Result<T>>>(
    launch: &Launch,
    input: &[u8],
    read: impl FnOnce(Reader) -> F,
) -> io::Result<Finished<T>> {
    let (mut tree, Pipes { mut stdin, stdout, stderr }) = Tree::spawn(launch).await?;
    let feed = async move {
        // A program that stops reading says why by itself.
        let _ = stdin.write_all(input).await;
        Ok(())
    };
    let ((), output, complaint) = tokio::try_join!(feed, read(stdout), text(stderr))?;
    Ok(Finished { output, complaint, code: tree.wait().await?.code() })
}

/// What the program prints, if it succeeds and prints anything.
pub async fn answer(launch: Launch) -> Option<String> {
    let finished = within(ANSWERING, run(&launch, b"", text)).await.ok()?.ok()?;
    Some(finished.output).filter(|output| finished.code == Some(0) && !output.is_empty())
}

async fn text(mut stream: Reader) -> io::Result<String> {
    let mut start = Vec::new();
    (&mut stream).take(TEXT_LIMIT).read_to_end(&mut start).await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    Ok(String::from_utf8_lossy(&start).trim().into())
}
