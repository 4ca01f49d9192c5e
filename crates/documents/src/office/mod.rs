//! Word, Excel and PowerPoint files as Markdown.

mod footnotes;
mod format;
mod numbers;
mod outline;
mod prose;
mod sheets;
mod xls_formats;

use std::{fs::File, io::Cursor, sync::Arc};

use longarm_protocol::Result;
use memmap2::Mmap;
use office_oxide::{
    Document, DocumentFormat, OfficeError,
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
    let format = format::of(&file, named)?;
    let text = match format {
        DocumentFormat::Xlsx => {
            sheets::of_xlsx(XlsxDocument::from_reader(Cursor::new(file)).map_err(OfficeError::from)?)
        }
        DocumentFormat::Xls => {
            let book = XlsDocument::from_reader(Cursor::new(&file)).map_err(OfficeError::from)?;
            sheets::of_xls(book, &xls_formats::of(&file))
        }
        _ => {
            let document = match (format == DocumentFormat::Ppt).then(|| outline::mended(&file)).flatten() {
                Some(copy) => Document::from_reader(Cursor::new(copy), format),
                None => Document::from_reader(Cursor::new(file), format),
            };
            prose::markdown(document?.to_ir())
        }
    };
    Ok(match text.trim_end() {
        "" => "[This file has no text. Any pictures are left out.]\n".into(),
        text => format!("{text}\n"),
    })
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
