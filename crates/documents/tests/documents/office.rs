use std::{
    io::{Cursor, Write},
    sync::Arc,
};

use longarm_documents::office_text;
use longarm_protocol::Code;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{assert_refused, file_of};

const SCHEMAS: &str = "http://schemas.openxmlformats.org";

/// An Office package. The first part is the main one. `@` in a part stands for its namespaces.
pub(crate) fn package(parts: &[(&str, &str)]) -> Vec<u8> {
    let main = parts[0].0;
    let (family, kind) = match main.split('/').next() {
        Some("word") => ("wordprocessingml", "document"),
        Some("xl") => ("spreadsheetml", "sheet"),
        _ => ("presentationml", "presentation"),
    };
    let namespaces = format!(
        r#"xmlns="{SCHEMAS}/{family}/2006/main" xmlns:w="{SCHEMAS}/{family}/2006/main"
        xmlns:a="{SCHEMAS}/drawingml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships""#
    );
    let types = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="xml" ContentType="application/xml"/>
        <Override PartName="/{main}" ContentType="application/vnd.openxmlformats-officedocument.{family}.{kind}.main+xml"/></Types>"#
    );
    let root = links(&[("officeDocument", main)]);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in [("[Content_Types].xml", &*types), ("_rels/.rels", &root)].iter().chain(parts) {
        zip.start_file(*name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))
            .unwrap();
        zip.write_all(xml.replace('@', &namespaces).as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Their ids are r1, r2 and so on.
pub(crate) fn links(targets: &[(&str, &str)]) -> String {
    let link = |((kind, target), id): (&(&str, &str), u32)| {
        format!(
            r#"<Relationship Id="r{id}" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"/>"#
        )
    };
    let links: String = targets.iter().zip(1..).map(link).collect();
    format!(r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{links}</Relationships>"#)
}

fn word_file(paragraph: &str) -> Vec<u8> {
    package(&[
        ("word/document.xml", &format!("<w:document @><w:body><w:p>{paragraph}</w:p></w:body></w:document>")),
        ("word/_rels/document.xml.rels", &links(&[("footnotes", "footnotes.xml")])),
        (
            "word/footnotes.xml",
            r#"<w:footnotes @><w:footnote w:id="7"><w:p><w:r><w:t>Net.</w:t></w:r></w:p></w:footnote></w:footnotes>"#,
        ),
    ])
}

pub(crate) fn text_of(name: &str, bytes: &[u8]) -> String {
    office_text(name, &file_of(bytes), "1").unwrap().to_string()
}

#[test]
fn a_word_file_has_its_changes_accepted_and_its_footnotes_tied_in() {
    let file = word_file(
        r#"<w:r><w:t>Pay $</w:t></w:r><w:del><w:r><w:delText>5</w:delText></w:r></w:del>
        <w:ins><w:r><w:t>6</w:t></w:r></w:ins><w:r><w:footnoteReference w:id="7"/></w:r>"#,
    );
    for name in ["terms.docx", "misnamed.doc", "misnamed.xlsx", "terms"] {
        assert_eq!(text_of(name, &file), "Pay $6 (Footnote 1)\n\n**Footnote 1:** Net.\n");
    }
}

#[test]
fn a_workbook_shows_what_excel_shows() {
    let cells = [
        (r#"s="1"><v>46096</v>"#, "2026-03-15"),
        (r#"s="2"><v>0.285</v>"#, "29%"),
        (r#"s="3"><v>0.5</v>"#, "12:00:00"),
        (r#"s="4"><v>1.25</v>"#, "30:00:00"),
        (r#"s="5"><v>2.05</v>"#, "2.1"),
        ("><f>0.1+0.2</f><v>0.30000000000000004</v>", "0.3"),
        ("><f>A1+1</f>", "=A1+1"),
    ];
    let row: String = cells
        .iter()
        .zip('A'..)
        .map(|((cell, _), column)| format!(r#"<c r="{column}1" {cell}</c>"#))
        .collect();
    let sheet =
        |row: &str| format!(r#"<worksheet @><sheetData><row r="1">{row}</row></sheetData></worksheet>"#);
    let styles = [0, 14, 9, 20, 46, 164].map(|id| format!(r#"<xf numFmtId="{id}"/>"#)).concat();
    let file = package(&[
        (
            "xl/workbook.xml",
            r#"<workbook @><sheets><sheet name="Sums" sheetId="1" r:id="r1"/>
            <sheet name="Old" sheetId="2" state="hidden" r:id="r2"/></sheets></workbook>"#,
        ),
        (
            "xl/_rels/workbook.xml.rels",
            &links(&[("worksheet", "1.xml"), ("worksheet", "2.xml"), ("styles", "styles.xml")]),
        ),
        ("xl/1.xml", &sheet(&row)),
        ("xl/2.xml", &sheet(r#"<c r="A1"><v>42</v></c>"#)),
        (
            "xl/styles.xml",
            &format!(
                r#"<styleSheet @><numFmts><numFmt numFmtId="164" formatCode="0.0"/></numFmts><cellXfs>{styles}</cellXfs></styleSheet>"#
            ),
        ),
    ]);
    let text = text_of("sums.xlsx", &file);
    let shown = cells.map(|(_, shown)| shown).join(" | ");
    assert!(text.starts_with(&format!("## Sheet: Sums\n\n| {shown} |\n")), "{text}");
    assert!(text.contains("## Sheet (hidden): Old\n\n| 42 |"), "{text}");
}

#[test]
fn slides_are_numbered_and_keep_their_notes() {
    let shapes = |text| {
        format!(
            r#"<cSld><spTree><sp><nvSpPr><cNvPr id="2" name=""/><nvPr><ph type="body"/></nvPr></nvSpPr>
            <txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></txBody></sp></spTree></cSld>"#
        )
    };
    let file = package(&[
        (
            "ppt/presentation.xml",
            r#"<presentation @><sldIdLst><sldId id="256" r:id="r1"/><sldId id="257" r:id="r2"/></sldIdLst></presentation>"#,
        ),
        ("ppt/_rels/presentation.xml.rels", &links(&[("slide", "1.xml"), ("slide", "2.xml")])),
        ("ppt/1.xml", &format!("<sld @>{}</sld>", shapes("Hello"))),
        ("ppt/_rels/1.xml.rels", &links(&[("notesSlide", "notes.xml")])),
        ("ppt/notes.xml", &format!("<notes @>{}</notes>", shapes("Smile"))),
        ("ppt/2.xml", &format!(r#"<sld @ show="0">{}</sld>"#, shapes("Spare"))),
    ]);
    assert_eq!(
        text_of("talk.pptx", &file),
        "# Slide 1\n\nHello\n\n> **Notes:**\n> Smile\n\n# Slide 2 (hidden)\n\nSpare\n"
    );
}

#[test]
fn a_file_is_parsed_again_only_when_its_version_changes() {
    let read = |word: &str, version| {
        office_text("draft.docx", &file_of(&word_file(&format!("<w:r><w:t>{word}</w:t></w:r>"))), version)
            .unwrap()
    };
    let first = read("old", "1");
    assert!(Arc::ptr_eq(&first, &read("new", "1")));
    assert!(read("new", "2").starts_with("new"));
}

#[test]
fn damage_is_named() {
    let file = word_file("");
    let outcome = office_text("cut.docx", &file_of(&file[..file.len() / 2]), "1");
    assert_refused(outcome, Code::InvalidArgument, "cut.docx is damaged");
}

/// The container of the older formats.
pub(crate) fn compound_file(streams: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    for (name, content) in streams {
        file.create_stream(name).unwrap().write_all(content).unwrap();
    }
    file.into_inner().into_inner()
}

#[test]
fn a_container_of_something_else_is_named() {
    for file in [compound_file(&[("Contents", b"")]), package(&[("visio/document.xml", "<a/>")])] {
        let outcome = office_text("other", &file_of(&file), "1");
        assert_refused(outcome, Code::InvalidArgument, "it is not a Word, Excel or PowerPoint file");
    }
}

#[test]
fn a_password_is_named() {
    let outcome =
        office_text("locked.xlsx", &file_of(&compound_file(&[("EncryptedPackage", b"secret")])), "1");
    assert_refused(outcome, Code::InvalidArgument, "locked.xlsx is protected by a password");
}

#[test]
fn an_old_workbook_shows_what_excel_shows() {
    let record =
        |kind: u16, body: &[u8]| [&kind.to_le_bytes(), &(body.len() as u16).to_le_bytes(), body].concat();
    let begin = |part: u8| record(0x809, &[&[0, 6, part, 0][..], &[0; 12]].concat());
    let style = |format: u8| record(0xe0, &[&[0, 0, format, 0][..], &[0; 16]].concat());
    let cell = |column: u8, value: f64| {
        record(0x203, &[&[0, 0, column, 0, column, 0][..], &value.to_le_bytes()].concat())
    };
    let end = record(0x0a, &[]);
    let head = |sheet_at: usize| {
        let hidden_sheet = record(0x85, &[&(sheet_at as u32).to_le_bytes()[..], b"\x01\0\x03\0Old"].concat());
        let narrow = record(0x41e, b"\xa4\0\x05\0\x0000000");
        let wide = record(0x41e, b"\xa5\0\x02\0\x010\0\xac\x20");
        let styles = [0, 14, 46, 164, 165, 46].map(style).concat();
        [begin(5), narrow, wide, styles, hidden_sheet, end.clone()].concat()
    };
    let cells =
        (0..).zip([0.1 + 0.2, 46096.0, 1.25, 1234.0, 5.0, 400.0]).flat_map(|(at, value)| cell(at, value));
    let book = [head(head(0).len()), begin(0x10), cells.collect(), end.clone()];
    for name in ["old.xls", "old"] {
        let text = text_of(name, &compound_file(&[("Workbook", &book.concat())]));
        let row = "| 0.3 | 2026-03-15 | 30:00:00 | 01234 | 5€ | 9600:00:00 |";
        assert!(text.starts_with(&format!("## Sheet (hidden): Old\n\n{row}")), "{text}");
    }
}
