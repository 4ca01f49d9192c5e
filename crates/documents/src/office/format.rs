//! Which Office format a file is in. Its content decides, because a name is often missing or wrong.

use std::io::Cursor;

use office_oxide::{
    DocumentFormat::{self, Doc, Docx, Ppt, Pptx, Xls, Xlsx},
    cfb::CfbReader,
    core::opc::OpcReader,
};

use super::outline::{DECK, DECK_FOR_97};
use crate::{failure::Failure, kind::OLE};

/// The name counts only where the content does not tell, so that the format's reader can name the damage.
pub(super) fn of(file: &[u8], named: Option<DocumentFormat>) -> Result<DocumentFormat, Failure> {
    let found = if file.starts_with(OLE) {
        of_compound_file(file)?.or(named.map(|named| match named {
            Doc | Docx => Doc,
            Xls | Xlsx => Xls,
            Ppt | Pptx => Ppt,
        }))
    } else {
        let named = named.map(|named| named.ooxml_upgrade().unwrap_or(named));
        match OpcReader::new(Cursor::new(file)) {
            Ok(package) => of_package(&package).or(named),
            Err(error) => Some(named.ok_or_else(|| Failure::Damaged(error.to_string()))?),
        }
    };
    found.ok_or_else(|| Failure::Unsupported("it is not a Word, Excel or PowerPoint file".into()))
}

fn of_compound_file(file: &[u8]) -> Result<Option<DocumentFormat>, Failure> {
    let streams = CfbReader::new(Cursor::new(file)).map_err(|error| Failure::Damaged(error.to_string()))?;
    let has = |name| streams.has_root_entry(name);
    let is_old_deck = has("PP40") || (has(DECK) && has("PersistentStorage Directory"));
    if has("EncryptedPackage") {
        Err(Failure::Password)
    } else if is_old_deck && !has(DECK_FOR_97) {
        Err(Failure::Unsupported("it is from PowerPoint 95 or earlier".into()))
    } else {
        let main_streams = [("WordDocument", Doc), ("Workbook", Xls), ("Book", Xls), (DECK, Ppt)];
        Ok(main_streams.into_iter().find(|(name, _)| has(name)).map(|(_, format)| format))
    }
}

fn of_package(package: &OpcReader<Cursor<&[u8]>>) -> Option<DocumentFormat> {
    match package.main_document_part().ok()?.as_str().split('/').nth(1)? {
        "word" => Some(Docx),
        "xl" => Some(Xlsx),
        "ppt" => Some(Pptx),
        _ => None,
    }
}
