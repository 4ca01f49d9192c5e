//! Files' bytes, in chunks. Memory stays flat, and a file that grows at its end shares the rest with its past.

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::Store;
use crate::entry::{ChunkId, Content, Reason};

const CHUNK: u64 = 1 << 20;

/// Or a tenth of a small disk.
const LEFT_FREE: u64 = 500 << 20;

impl Store {
    /// Copies the first `size` bytes of `source`.
    pub fn copy(&self, source: impl Read, size: u64) -> Result<Content> {
        // The rest is for the log and the entries.
        if self.size()? + size > self.cap / 16 * 15 || !self.disk_has_room(size)? {
            return Ok(Content::NotKept(Reason::NoRoom));
        }
        let (mut source, mut ids) = (source.take(size), Vec::new());
        let mut bytes = Vec::with_capacity(size.min(CHUNK) as usize);
        loop {
            bytes.clear();
            match source.by_ref().take(CHUNK).read_to_end(&mut bytes) {
                Ok(0) => return Ok(Content::Chunks(ids)),
                Ok(_) => ids.push(self.add_chunk(&bytes)?),
                Err(_) => return Ok(Content::NotKept(Reason::Unreadable)),
            }
        }
    }

    pub fn read(&self, chunks: &[ChunkId]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader(chunks).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn reader<'a>(&'a self, chunks: &'a [ChunkId]) -> impl Read + 'a {
        Reader { store: self, ahead: chunks.iter(), current: io::Cursor::default() }
    }

    /// The journal shares the disk, and no task runs once that is full.
    fn disk_has_room(&self, size: u64) -> Result<bool> {
        let disk = fs4::statvfs(&self.folder)?;
        Ok(disk.available_space() >= size + (disk.total_space() / 10).min(LEFT_FREE))
    }

    fn add_chunk(&self, bytes: &[u8]) -> Result<ChunkId> {
        let id: ChunkId = Sha256::digest(bytes).into();
        if self.find("SELECT 1 FROM chunks WHERE id = ?", [id], |_| Ok(()))?.is_none() {
            let packed = lz4_flex::block::compress_prepend_size(bytes);
            self.execute("INSERT INTO chunks VALUES (?, ?)", (id, &packed))?;
            self.commit_if_large(packed.len() as u64)?;
        }
        Ok(id)
    }

    fn chunk(&self, id: &ChunkId) -> Result<Vec<u8>> {
        let packed: Option<Vec<u8>> =
            self.find("SELECT bytes FROM chunks WHERE id = ?", [id], |row| row.get(0))?;
        let bytes =
            lz4_flex::block::decompress_size_prepended(&packed.context("a saved content is missing")?)?;
        ensure!(Sha256::digest(&bytes)[..] == id[..], "a saved content is damaged");
        Ok(bytes)
    }
}

struct Reader<'a> {
    store: &'a Store,
    ahead: std::slice::Iter<'a, ChunkId>,
    current: io::Cursor<Vec<u8>>,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64
            && let Some(id) = self.ahead.next()
        {
            self.current = io::Cursor::new(self.store.chunk(id).map_err(io::Error::other)?);
        }
        self.current.read(buffer)
    }
}
