//! Word, Excel and PowerPoint files as Markdown.

mod footnotes;
mod numbers;
mod prose;
mod sheets;

use std::{fs::File, io::Cursor, sync::Arc};

use longarm_protocol::Result;
use memmap2::Mmap;
use office_oxide::{
    Document, DocumentFormat, OfficeError,
    cfb::CfbReader,
    core::Error as PackageError,
    doc::DocError,
    docx::DocxError,
    ppt::PptError,
    pptx::PptxError,
    xls::{XlsDocument, XlsError},
    xlsx::{XlsxDocument, XlsxError},
};

use crate::{
    cache::Cache,
    child::{self, Job},
    failure::Failure,
    kind::OLE,
};

static TEXTS: Cache<str> = Cache::new();

/// The whole file. `version` changes whenever the file does.
pub fn office_text(name: &str, file: &File, version: &str) -> Result<Arc<str>> {
    if let Some(text) = TEXTS.find(name, version) {
        return Ok(text);
    }
    let job = Job::Office { named: DocumentFormat::from_path(name.as_ref()) };
    let text: Arc<str> = child::run(job, file).map_err(|failure| failure.explain(name))?;
    TEXTS.keep(name, version, text.clone(), text.len());
    Ok(text)
}

/// Runs in the child.
pub(crate) fn read(file: Mmap, named: Option<DocumentFormat>) -> Result<String, Failure> {
    let named = named.ok_or_else(|| Failure::Unsupported("its name is not that of an Office file".into()))?;
    let format = format_of(&file, named)?;
    let file = Cursor::new(file);
    let text = match format {
        DocumentFormat::Xlsx => sheets::of_xlsx(XlsxDocument::from_reader(file).map_err(OfficeError::from)?),
        DocumentFormat::Xls => sheets::of_xls(XlsDocument::from_reader(file).map_err(OfficeError::from)?),
        _ => prose::markdown(Document::from_reader(file, format)?.to_ir()),
    };
    Ok(match text.trim_end() {
        "" => "[This file has no text. Any pictures are left out.]\n".into(),
        text => format!("{text}\n"),
    })
}

/// A name often gives the wrong generation of a format, so the container decides that.
fn format_of(file: &[u8], named: DocumentFormat) -> Result<DocumentFormat, Failure> {
    use DocumentFormat::{Doc, Docx, Ppt, Pptx, Xls, Xlsx};
    let (old, new) = match named {
        Doc | Docx => (Doc, Docx),
        Xls | Xlsx => (Xls, Xlsx),
        Ppt | Pptx => (Ppt, Pptx),
    };
    if !file.starts_with(OLE) {
        Ok(new)
    } else if CfbReader::new(Cursor::new(file)).is_ok_and(|streams| streams.has_stream("EncryptedPackage")) {
        Err(Failure::Password)
    } else {
        Ok(old)
    }
}

/// For the heading of a sheet or slide.
fn hidden_mark(is_hidden: bool) -> &'static str {
    if is_hidden { " (hidden)" } else { "" }
}

impl From<OfficeError> for Failure {
    fn from(error: OfficeError) -> Self {
        match error {
            OfficeError::Doc(DocError::Encrypted)
            | OfficeError::Ppt(PptError::Encrypted)
            | OfficeError::Xls(XlsError::Encrypted | XlsError::EncryptionNotSupported(_)) => Self::Password,
            OfficeError::Doc(DocError::UnsupportedVersion(cause))
            | OfficeError::Xls(XlsError::UnsupportedVersion(cause))
            | OfficeError::UnsupportedFormat(cause) => Self::Unsupported(cause),
            OfficeError::Core(error)
            | OfficeError::Docx(DocxError::Core(error))
            | OfficeError::Pptx(PptxError::Core(error))
            | OfficeError::Xlsx(XlsxError::Core(error)) => match error {
                PackageError::DecompressionLimit { .. } | PackageError::PackageLimit(_) => Self::OutOfMemory,
                PackageError::Unsupported(_) | PackageError::FormatMismatch { .. } => {
                    Self::Unsupported(error.to_string())
                }
                other => Self::Damaged(other.to_string()),
            },
            OfficeError::Panic(cause) => Self::Crashed(cause),
            other => Self::Damaged(other.to_string()),
        }
    }
}
