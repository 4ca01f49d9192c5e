//! An image that an agent shows or looks at.

use std::path::PathBuf;

use base64::prelude::*;

use crate::acp::messages::Block;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Picture {
    Bytes {
        mime_type: String,
        bytes: Vec<u8>,
    },
    /// It may be no image.
    File(PathBuf),
}

impl Picture {
    pub(crate) fn of(block: &Block) -> Option<Self> {
        match (block.r#type.as_str(), &block.data, &block.uri) {
            ("image", Some(data), _) => Some(Self::Bytes {
                mime_type: block.mime_type.clone().filter(|it| it.starts_with("image/"))?,
                bytes: BASE64_STANDARD.decode(data).ok()?,
            }),
            ("resource_link", _, Some(uri)) => Some(Self::File(uri.trim_start_matches("file://").into())),
            _ => None,
        }
    }
}
