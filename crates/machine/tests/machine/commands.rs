use std::{io::ErrorKind, time::Duration};

use longarm_machine::process::{Command, Ending, shell};
use tokio_util::sync::CancellationToken;

const PATIENCE: Duration = Duration::from_secs(60);

async fn finish(command: Command, time_limit: Duration) -> (String, Ending) {
    let mut output = String::new();
    let keep = |text: String| {
        output += &text;
        async {}
    };
    let ending = command.finish(time_limit, &CancellationToken::new(), keep).await.unwrap();
    (output, ending)
}

async fn run(line: &str) -> (String, Ending) {
    finish(Command::start(&shell(line, "/".as_ref())).await.unwrap(), PATIENCE).await
}

#[tokio::test]
async fn both_streams_arrive_in_order_and_whole() {
    let (output, ending) = run("for n in $(seq 10000); do echo out $n; echo err $n >&2; done; exit 7").await;
    assert!(output == (1..=10000).map(|n| format!("out {n}\nerr {n}\n")).collect::<String>());
    assert_eq!(ending, Ending::Exited(7));
}

#[tokio::test]
async fn a_character_split_between_writes_is_kept_and_a_bad_byte_is_marked() {
    let (output, _) = run(r"printf '\342\202'; sleep 0.05; printf '\254 \377 \342'").await;
    assert_eq!(output, "€ \u{fffd} \u{fffd}");
}

#[tokio::test]
async fn colours_are_left_out_though_programs_are_not_told_so() {
    let line = r"printf 'a\033[1;3'; sleep 0.1; printf '1mb\033[0m %s\033' ${TERM:+set}";
    assert_eq!(run(line).await.0, "ab set\x1b");
    assert_eq!(run("echo $NO_COLOR").await.0.trim(), std::env::var("NO_COLOR").unwrap_or_default());
}

#[tokio::test]
async fn a_prompt_fails_instead_of_waiting() {
    let (output, ending) = run("read -r a || echo no input; read -r b </dev/tty || echo no terminal").await;
    assert!(output.starts_with("no input\n") && output.ends_with("no terminal\n"), "{output}");
    assert_eq!(ending, Ending::Exited(0));
}

#[tokio::test]
async fn a_background_job_does_not_hold_up_the_end() {
    assert_eq!(run("sleep 300 & echo done").await, ("done\n".to_owned(), Ending::Exited(0)));
}

#[tokio::test]
async fn a_time_limit_ends_it() {
    let command = Command::start(&shell("sleep 300", "/".as_ref())).await.unwrap();
    assert_eq!(finish(command, Duration::from_millis(50)).await.1, Ending::TimedOut);
}

#[tokio::test]
async fn a_cancel_ends_a_flood() {
    let (command, cancel) =
        (Command::start(&shell("yes", "/".as_ref())).await.unwrap(), CancellationToken::new());
    let ending = command.finish(PATIENCE, &cancel, |_| async { cancel.cancel() }).await;
    assert_eq!(ending.unwrap(), Ending::Cancelled);
}

#[tokio::test]
async fn an_interactive_command_has_a_terminal_and_takes_input() {
    let launch = shell("test -t 1 && read -r name </dev/tty && echo hello $name", "/".as_ref());
    let (command, mut keyboard) = Command::start_interactive(&launch).await.unwrap();
    assert_eq!(keyboard.send(&"x".repeat(5000)).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    keyboard.send("Zoë\n").await.unwrap();
    assert_eq!(finish(command, PATIENCE).await, ("Zoë\nhello Zoë\n".to_owned(), Ending::Exited(0)));
}
