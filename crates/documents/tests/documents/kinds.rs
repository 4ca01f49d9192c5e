use longarm_documents::{Kind, kind_of};

#[test]
fn kinds_come_from_the_bytes_and_then_the_name() {
    let zip = |first: &[u8]| [b"PK\x03\x04", &[0; 26][..], first].concat();
    let (package, archive) = (zip(b"[Content_Types].xml"), zip(b"src/main.rs"));
    let cases: [(&str, &[u8], Option<Kind>); 19] = [
        ("download", b"%PDF-1.7\n%\xe2\xe3\n1 0 obj", Some(Kind::Pdf)),
        ("a.PDF", b"junk\n%PDF-1.4\n", Some(Kind::Pdf)),
        ("a.pdf", b"<html>Not found</html>", None),
        ("notes.txt", b"A file starts with %PDF-1.4\n", None),
        ("notes.txt", b"%PDF-1.4 is how a file starts\n", None),
        ("a.DOCX", b"PK\x03\x04", Some(Kind::Office)),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", Some(Kind::Office)),
        ("a.msi", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", None),
        ("download", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", Some(Kind::Office)),
        ("download", &package, Some(Kind::Office)),
        ("Report v1.2", &package, Some(Kind::Office)),
        ("a.TMP", &package, Some(Kind::Office)),
        ("a.nupkg", &package, None),
        ("download", &archive, None),
        ("a.jar", b"PK\x03\x04", None),
        ("a.xls", b"name,price\n", None),
        ("a.svg", b"<svg/>", None),
        ("a.txt", b"GIF89a", Some(Kind::Image)),
        ("a.docx", b"", None),
    ];
    for (name, start, kind) in cases {
        assert_eq!(kind_of(name, start), kind, "{name}: {}", start.escape_ascii());
    }
}
