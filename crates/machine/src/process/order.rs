//! How an owner tells a keeper what to start: the three streams, a length, and words that each end in NUL.
//!
//! The words are the folder, the program, each variable as `NAME=value`, an empty word, and the arguments.

use std::{
    ffi::{CString, OsStr},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::UnixStream,
};

use super::{Launch, handover};

pub(super) struct Order {
    message: Vec<u8>,
    pub streams: [OwnedFd; 3],
}

impl Order {
    /// Fails if a word holds a NUL, which no program could be given.
    pub fn new(launch: &Launch, streams: [OwnedFd; 3]) -> io::Result<Self> {
        let bytes = |word: &OsStr| word.as_bytes().to_vec();
        let variables =
            launch.env.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
        let start = [&launch.cwd, &launch.program].map(|path| bytes(path.as_ref()));
        let mut message = Vec::new();
        for word in
            start.into_iter().chain(variables).chain([vec![]]).chain(launch.args.iter().map(|arg| bytes(arg)))
        {
            message.extend(CString::new(word)?.as_bytes_with_nul());
        }
        Ok(Self { message, streams })
    }

    pub fn launch(&self) -> Launch {
        let mut words = self.message.strip_suffix(&[0]).unwrap_or_default().split(|&byte| byte == 0);
        let [cwd, program] = [(); 2].map(|()| OsStr::from_bytes(words.next().unwrap_or_default()));
        let variables = words.by_ref().map_while(|word| {
            let (name, value) = word.split_at(memchr::memchr(b'=', word)?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        });
        Launch::new(program, variables.collect(), cwd).args(words.map(OsStr::from_bytes))
    }

    pub async fn send(&self, line: &mut UnixStream) -> io::Result<()> {
        let streams = self.streams.each_ref().map(AsFd::as_fd);
        line.async_io(Interest::WRITABLE, || handover::send(&*line, &streams)).await?;
        line.write_all(&[&(self.message.len() as u64).to_be_bytes()[..], &self.message].concat()).await
    }

    pub async fn receive(line: &mut UnixStream) -> io::Result<Self> {
        let streams = line.async_io(Interest::READABLE, || handover::receive(&*line)).await?;
        let mut message = vec![0; line.read_u64().await? as usize];
        line.read_exact(&mut message).await?;
        Ok(Self { message, streams })
    }
}
