//! A server's standard output, as rmcp gets to read it.

use futures_util::{TryStreamExt, future};
use longarm_machine::{
    json_text::{self, Line},
    process::Reader,
};
use tokio_util::{bytes::Bytes, io::StreamReader};

use super::screen::Screen;

pub fn screened(stdout: Reader, screen: Screen) -> Reader {
    let passed = json_text::lines(stdout).try_filter_map(move |line| {
        future::ok(match line {
            Line::Whole(text) | Line::Unfinished(text) => {
                screen.pass(&text, None).map(|message| Bytes::from(message + "\n"))
            }
            // rmcp finds out whose answer it is, and fails that call.
            Line::Oversized(piece) => Some(piece),
        })
    });
    Box::new(StreamReader::new(passed))
}
