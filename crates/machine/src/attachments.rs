//! The `files` and `images` that go with a message to an agent or a model.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use longarm_protocol::{Result, refuse};

use crate::{
    files::content::{self, MEGABYTE},
    folder::{Folder, with_home},
};

const LARGEST_TEXT: u64 = 2 * MEGABYTE;
const LARGEST_IMAGE: u64 = 20 * MEGABYTE;
const LARGEST_TOTAL: u64 = 100 * MEGABYTE;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attachments {
    pub files: Vec<Text>,
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    /// The real path.
    pub path: PathBuf,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The real path.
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
        let mut total = 0;
        let mut read = |path: &str, limit| {
            let place = holder(workspace, allowed, path)?.find(path.as_ref())?;
            let bytes = content::read_at(path, &place, limit)?;
            total += bytes.len() as u64;
            if total > LARGEST_TOTAL {
                refuse!(
                    TooLarge,
                    "The attachments are over {} MB in all. Send fewer.",
                    LARGEST_TOTAL / MEGABYTE
                );
            }
            Ok((place.real, bytes))
        };
        let mut attachments = Self::default();
        for given in files {
            let (path, bytes) = read(given, LARGEST_TEXT)?;
            if content::image_type(&bytes).is_some() {
                refuse!(InvalidArgument, "{given} is an image. Pass it in `images`, not in `files`.");
            }
            attachments.files.push(Text { path, text: content::decode(given, &bytes)? });
        }
        for given in images {
            let (path, bytes) = read(given, LARGEST_IMAGE)?;
            let Some(mime_type) = content::image_type(&bytes) else {
                refuse!(InvalidArgument, "{given} is not a PNG, JPEG, WebP or GIF image. Convert it to one.");
            };
            attachments.images.push(Image { path, mime_type, base64: BASE64_STANDARD.encode(bytes) });
        }
        Ok(attachments)
    }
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
