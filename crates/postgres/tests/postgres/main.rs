#![cfg(unix)]

mod download;
mod lifecycle;
