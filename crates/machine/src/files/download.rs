//! A file's bytes as they are, in pieces.

use std::{
    fs::File,
    io::{ErrorKind, Read, Seek, SeekFrom},
    path::Path,
};

use longarm_protocol::{Result, refuse, stream::FilePart, tools::FileFacts};

use super::{content, version};
use crate::folder::{Folder, explain};

const LARGEST: u64 = 16 << 30;
const PIECE: u64 = 256 << 10;

pub struct Download {
    file: File,
    part: FilePart,
}

pub fn facts(folder: &Folder, path: &str) -> Result<FileFacts> {
    open(folder, path).map(|(_, facts)| facts)
}

fn open(folder: &Folder, path: &str) -> Result<(File, FileFacts)> {
    let (file, metadata) = folder.find(path.as_ref())?.open()?;
    if metadata.is_dir() {
        refuse!(InvalidArgument, "{path} is a folder. Have it packed into a zip file, and download that.");
    }
    if metadata.len() > LARGEST {
        refuse!(TooLarge, "{path} is over the limit of {} GB. Have it split or compressed.", LARGEST >> 30);
    }
    let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy().into();
    let (mime_type, stamp) = (content::type_by_name(path).into(), version::of_metadata(&metadata));
    Ok((file, FileFacts { name, mime_type, size: metadata.len(), stamp }))
}

impl Download {
    pub fn open(folder: &Folder, part: FilePart) -> Result<Self> {
        let (mut file, _) = open(folder, &part.path)?;
        file.seek(SeekFrom::Start(part.start)).map_err(|error| explain(part.path.as_ref(), &error))?;
        Ok(Self { file, part })
    }

    /// No piece is given from a file that has changed, so a download is one version of it or fails.
    pub fn next_piece(&mut self) -> Result<Option<Vec<u8>>> {
        let FilePart { path, stamp, length: left, .. } = &mut self.part;
        let (wanted, failed) = (PIECE.min(*left), |error| explain(path.as_ref(), &error));
        let mut piece = Vec::with_capacity(wanted as usize);
        (&self.file).take(wanted).read_to_end(&mut piece).map_err(failed)?;
        if version::of_metadata(&self.file.metadata().map_err(failed)?) != *stamp {
            refuse!(Conflict, "{path} changed during the download. Download it again.");
        }
        if piece.len() as u64 != wanted {
            return Err(failed(ErrorKind::UnexpectedEof.into()));
        }
        *left -= wanted;
        Ok((wanted > 0).then_some(piece))
    }
}
