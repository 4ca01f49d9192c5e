use std::{io::ErrorKind, time::Duration};

use longarm_machine::{
    environment::{self, Environment},
    process::{Launch, Pipes, Reader, Tree, exit_code},
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

async fn shell(script: &str) -> (Tree, Pipes) {
    Tree::spawn(&Launch::new("sh", environment::without_secrets(), "/").args(["-c", script])).await.unwrap()
}

/// Returns only once every process that shares the stream has gone.
async fn rest(stream: &mut Reader) -> String {
    let mut text = String::new();
    let reading = tokio::time::timeout(Duration::from_secs(30), stream.read_to_string(&mut text));
    reading.await.expect("a process still holds the stream").unwrap();
    text
}

async fn until_ready(stream: &mut Reader) {
    assert_eq!(BufReader::new(stream).lines().next_line().await.unwrap().unwrap(), "ready");
}

#[tokio::test]
async fn carries_all_three_streams_and_the_status() {
    let (mut tree, Pipes { mut stdin, mut stdout, mut stderr }) = shell("cat; echo oops >&2; exit 3").await;
    stdin.write_all(b"hello").await.unwrap();
    drop(stdin);
    assert_eq!(rest(&mut stdout).await, "hello");
    assert_eq!(rest(&mut stderr).await, "oops\n");
    assert_eq!(tree.wait().await.unwrap().code(), Some(3));
    assert_eq!(tree.kill().await.unwrap().code(), Some(3));
}

#[tokio::test]
async fn the_environment_is_exactly_what_was_given() {
    let launch = Launch::new("/usr/bin/env", Environment::new(), "/").env("ONLY", "this");
    let (_tree, mut pipes) = Tree::spawn(&launch).await.unwrap();
    assert_eq!(rest(&mut pipes.stdout).await, "ONLY=this\n");
}

#[tokio::test]
async fn a_missing_program_or_folder_is_named() {
    for (program, folder, named) in
        [("no-such-program", "/", "no-such-program"), ("sh", "/no/such", "/no/such")]
    {
        let launch = Launch::new(program, environment::without_secrets(), folder);
        let error = Tree::spawn(&launch).await.err().unwrap();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().contains(named), "{error}");
    }
}

#[cfg(target_os = "linux")]
const ESCAPE: &str = "(setsid sh -c 'trap \"\" TERM; echo ready; exec sleep 300' &)";

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_detached_grandchild_ends_with_the_program() {
    let (mut tree, mut pipes) = shell(&format!("{ESCAPE}; read line; exit 0")).await;
    until_ready(&mut pipes.stdout).await;
    drop(pipes.stdin);
    assert!(tree.wait().await.unwrap().success());
    rest(&mut pipes.stdout).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_detached_grandchild_ends_with_the_owner() {
    let (tree, mut pipes) = shell(&format!("{ESCAPE}; sleep 300")).await;
    until_ready(&mut pipes.stdout).await;
    drop(tree);
    rest(&mut pipes.stdout).await;
}

#[tokio::test]
async fn stopping_lets_each_process_clean_up() {
    let child = "trap 'sleep 0.1; echo cleaned; exit' TERM; echo ready; while :; do :; done";
    let (mut tree, mut pipes) = shell(&format!("({child}) & wait")).await;
    until_ready(&mut pipes.stdout).await;
    tree.stop(Duration::from_secs(30)).await.unwrap();
    assert_eq!(rest(&mut pipes.stdout).await, "cleaned\n");
}

#[tokio::test]
async fn stopping_kills_what_will_not_end() {
    let (mut tree, mut pipes) = shell("trap '' TERM; echo ready; sleep 300").await;
    until_ready(&mut pipes.stdout).await;
    assert_eq!(exit_code(tree.stop(Duration::from_millis(50)).await.unwrap()), 137);
    rest(&mut pipes.stdout).await;
}

#[tokio::test]
async fn a_keeper_that_is_used_again_carries_nothing_over() {
    for round in 0..40 {
        let name = format!("ROUND_{round}");
        let folder = ["/", "/usr"][round % 2];
        let launch = Launch::new("/bin/sh", Environment::new(), folder).env(&name, "a=b");
        let script = r#"/usr/bin/env | /bin/grep ROUND_; pwd; printf '[%s]' "$@""#;
        let (mut tree, mut pipes) =
            Tree::spawn(&launch.args(["-c", script, "sh", "", "x=y", ""])).await.unwrap();
        assert_eq!(rest(&mut pipes.stdout).await, format!("{name}=a=b\n{folder}\n[][x=y][]"));
        // Each way of ending races with the program's own exit, and must not reach the next tree.
        match round % 3 {
            0 => tree.wait().await.unwrap(),
            1 => tree.stop(Duration::from_secs(30)).await.unwrap(),
            _ => tree.kill().await.unwrap(),
        };
    }
}

#[tokio::test]
async fn a_nul_in_an_argument_is_refused() {
    let launch = Launch::new("/bin/echo", Environment::new(), "/").args(["one\0two"]);
    assert_eq!(Tree::spawn(&launch).await.err().unwrap().kind(), ErrorKind::InvalidInput);
}
