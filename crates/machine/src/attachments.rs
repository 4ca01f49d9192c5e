//! The `files` and `images` that go with a message to an agent or a model.

use std::{
    fs::File,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use longarm_documents::{Enough, Kind, LARGEST_FILE, Picture, fit, kind_of, office_text, pdf_pages};
use longarm_protocol::{Code, Error, Result, refuse};

use crate::{
    files::{
        content::{self, MEGABYTE},
        pdf, version,
    },
    folder::{Folder, explain, with_home},
};

const LARGEST_TEXT: u64 = 2 * MEGABYTE;
const MOST_SCANS: usize = 20;
const LARGEST_TOTAL: u64 = 100 * MEGABYTE;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attachments {
    pub files: Vec<Text>,
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    /// The real path, or the name of a file that has none.
    pub path: PathBuf,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The real path, or the name of a file that has none.
    pub path: PathBuf,
    pub mime_type: &'static str,
    pub base64: String,
}

impl Attachments {
    /// Reads them all or refuses, and blocks meanwhile. A relative path starts at `workspace`; an
    /// absolute one lies in it or in one of `allowed`.
    pub fn read(
        workspace: Option<&Folder>,
        allowed: &[Folder],
        files: &[String],
        images: &[String],
    ) -> Result<Self> {
        let mut attachments = Self::default();
        for (paths, is_image) in [(files, false), (images, true)] {
            for given in paths {
                let place = holder(workspace, allowed, given)?.find(given.as_ref())?;
                let (file, metadata) = place.open()?;
                if metadata.is_dir() {
                    return Err(place.explain(&ErrorKind::IsADirectory.into()));
                }
                attachments.add_as(given, &place.real, &file, Some(is_image))?;
            }
        }
        Ok(attachments)
    }

    /// Whether it is neither text, an image nor a document. This blocks.
    pub fn is_unreadable(name: &str, file: &File) -> Result<bool> {
        let start = content::read_start(name, file, content::BUFFER as u64)?;
        Ok(kind_of(name, &start).is_none() && content::is_binary(name, &start))
    }

    /// Adds a file that has no path, as whatever it is. This blocks.
    pub fn add(&mut self, name: &str, file: &File) -> Result<()> {
        self.add_as(name, name.as_ref(), file, None)
    }

    fn add_as(&mut self, name: &str, path: &Path, file: &File, is_image: Option<bool>) -> Result<()> {
        let metadata = file.metadata().map_err(|error| explain(name.as_ref(), &error))?;
        let (start, size) = (content::read_start(name, file, content::BUFFER as u64)?, metadata.len());
        let version = version::of_metadata(&metadata);
        let (text, pictures) = match (kind_of(name, &start), is_image) {
            (Some(Kind::Image), Some(false)) => {
                refuse!(InvalidArgument, "{name} is an image. Pass it in `images`, not in `files`.")
            }
            (Some(Kind::Image), _) => {
                (None, vec![fit(name, content::read_whole(name, file, size, LARGEST_FILE)?)?])
            }
            (_, Some(true)) => {
                refuse!(InvalidArgument, "{name} is not a PNG, JPEG, WebP or GIF image. Convert it to one.")
            }
            (Some(Kind::Pdf), _) => {
                whole_pdf(name, file, &version).map(|(text, scans)| (Some(text), scans))?
            }
            (Some(Kind::Office), _) => (Some(office_text(name, file, &version)?.to_string()), Vec::new()),
            (None, _) if content::is_binary(name, &start) => refuse!(
                InvalidArgument,
                "{name} is binary, so a model cannot read it. Have it in the workspace, as by file_write, and name its path in the message."
            ),
            (None, _) => (
                Some(content::decode(name, &content::read_whole(name, file, size, LARGEST_TEXT)?)?),
                Vec::new(),
            ),
        };
        if text.as_ref().is_some_and(|text| text.len() as u64 > LARGEST_TEXT) {
            return Err(too_long(name));
        }
        self.files.extend(text.map(|text| Text { path: path.into(), text }));
        self.images.extend(pictures.into_iter().map(|Picture { mime_type, bytes, .. }| Image {
            path: path.into(),
            mime_type,
            base64: BASE64_STANDARD.encode(bytes),
        }));
        let sizes = self
            .files
            .iter()
            .map(|file| file.text.len())
            .chain(self.images.iter().map(|it| it.base64.len() / 4 * 3));
        if sizes.sum::<usize>() as u64 > LARGEST_TOTAL {
            refuse!(TooLarge, "The attachments are over {} MB in all. Send fewer.", LARGEST_TOTAL / MEGABYTE);
        }
        Ok(())
    }
}

fn whole_pdf(name: &str, file: &File, version: &str) -> Result<(String, Vec<Picture>)> {
    let enough = Enough { pages: u64::MAX, text_bytes: LARGEST_TEXT as usize, scans: MOST_SCANS + 1 };
    let (mut text, mut scans, mut last) = (String::new(), Vec::new(), 0);
    loop {
        let read = pdf_pages(name, file, version, last + 1, enough)?;
        for page in read.pages {
            text += &pdf::with_heading(&page);
            scans.extend(page.scan);
            last = page.number;
        }
        if text.len() as u64 > LARGEST_TEXT || scans.len() > MOST_SCANS {
            return Err(too_long(name));
        }
        if last >= read.total {
            return Ok((text, scans));
        }
    }
}

fn too_long(name: &str) -> Error {
    Code::TooLarge.because(format!(
        "{name} has over {} MB of text, or over {MOST_SCANS} scanned pages. Attach a part, or read it with file_read.",
        LARGEST_TEXT / MEGABYTE
    ))
}

fn holder<'a>(workspace: Option<&'a Folder>, allowed: &'a [Folder], path: &str) -> Result<&'a Folder> {
    let expanded = with_home(Path::new(path));
    if expanded.is_relative() {
        let Some(workspace) = workspace else {
            refuse!(
                InvalidArgument,
                "{path} is relative, and this call has no workspace. Give its absolute path."
            );
        };
        return Ok(workspace);
    }
    // The outermost folder gives links the most room.
    let holders = workspace.into_iter().chain(allowed).filter(|folder| folder.relative(&expanded).is_some());
    match holders.min_by_key(|folder| folder.path().as_os_str().len()) {
        Some(folder) => Ok(folder),
        None => refuse!(
            NotAllowed,
            "{path} is outside the allowed folders. Move it into one, or run `longarm device allow FOLDER` on the device."
        ),
    }
}
