//! The two ends of a conversation's file, which may be huge.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    time::SystemTime,
};

use serde_json::Value;

use super::parse;
use crate::store::home::{Home, split};

/// How far into a file its first prompt is looked for.
const START: u64 = 8 << 20;

pub(in crate::store) struct Log {
    pub name: String,
    pub modified: SystemTime,
    file: File,
    size: u64,
}

impl Log {
    pub fn open(home: &Home, path: &str) -> Option<Self> {
        let (file, stamp) = home.open(path).ok()?;
        Some(Self { name: split(path).1.into(), modified: stamp.modified, file, size: stamp.size })
    }

    /// Without parsing it, which is worth saving where thousands are looked at.
    pub fn starts_with_mention_of(&mut self, text: &str) -> bool {
        String::from_utf8_lossy(&self.read(0, 4096)).contains(text)
    }

    /// Those whose line holds one of `marks`.
    pub fn first_records(&mut self, marks: &[&str]) -> impl Iterator<Item = Value> {
        let _ = self.file.rewind();
        let lines = BufReader::new((&self.file).take(START)).split(b'\n').map_while(Result::ok);
        let is_marked =
            |line: &Vec<u8>| marks.iter().any(|mark| String::from_utf8_lossy(line).contains(mark));
        lines.filter(is_marked).filter_map(|line| parse(&line).map(Value::Object))
    }

    /// Those in its last `bytes`, the last first.
    pub fn last_records(&mut self, bytes: u64) -> impl Iterator<Item = Value> {
        let mut end = self.read(self.size.saturating_sub(bytes), bytes);
        let lines = std::iter::from_fn(move || {
            end.pop()?;
            Some(end.split_off(end.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1)))
        });
        lines.filter_map(|line| parse(&line).map(Value::Object))
    }

    fn read(&mut self, start: u64, bytes: u64) -> Vec<u8> {
        let mut content = Vec::new();
        let _ = self
            .file
            .seek(SeekFrom::Start(start))
            .and_then(|_| (&self.file).take(bytes).read_to_end(&mut content));
        content
    }
}
