use std::sync::atomic::{AtomicU64, Ordering};

use image::GenericImageView;
use longarm_documents::{Enough, LARGEST_FILE, PdfPage, PdfPages, pdf_pages};
use longarm_protocol::{Code, Result};

use crate::{assert_refused, file_of};

const ALL: Enough = Enough { pages: u64::MAX, text_bytes: usize::MAX, scans: usize::MAX };
/// One black pixel, over the left half of the page and over all of it.
const HALF_SCAN: &str = "q 300 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 00> EI Q";
const FULL_SCAN: &str = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 00> EI Q";

#[derive(Default)]
struct Pdf<'a> {
    contents: &'a [&'a str],
    font: Option<&'a str>,
    in_pages: &'a str,
    in_streams: &'a str,
    in_trailer: &'a str,
}

impl Pdf<'_> {
    fn bytes(&self) -> Vec<u8> {
        let count = self.contents.len();
        let kids: String = (0..count).map(|page| format!("{} 0 R ", 4 + 2 * page)).collect();
        let mut objects = vec![
            "<< /Type /Catalog /Pages 2 0 R >>".into(),
            format!("<< /Type /Pages /Count {count} /Kids [{kids}] /MediaBox [0 0 600 800] >>"),
            self.font.map_or_else(|| format!(
                "<< /Type /Font /Subtype /Type1 /BaseFont /Courier /FirstChar 0 /LastChar 127 /Widths [{}] \
                 /Encoding << /Differences [1 /fi /acute /uni05D0 /uni05D1 /uni05D2 /nameless] >> >>",
                "600 ".repeat(128)
            ), String::from),
        ];
        for content in self.contents {
            objects.push(format!(
                "<< /Type /Page /Parent 2 0 R /Resources << /Font << /F 3 0 R >> >> /Contents {} 0 R {} >>",
                objects.len() + 2,
                self.in_pages
            ));
            objects.push(format!(
                "<< /Length {} {} >>\nstream\n{content}\nendstream",
                content.len(),
                self.in_streams
            ));
        }
        let mut file = String::from("%PDF-1.7\n");
        let size = objects.len() + 1;
        let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
        for (object, number) in objects.iter().zip(1..) {
            table += &format!("{:010} 00000 n \n", file.len());
            file += &format!("{number} 0 obj\n{object}\nendobj\n");
        }
        let trailer = format!("trailer\n<< /Size {size} /Root 1 0 R {} >>", self.in_trailer);
        format!("{file}{table}{trailer}\nstartxref\n{}\n%%EOF\n", file.len()).into()
    }

    fn read(&self, first: u64, enough: Enough) -> Result<PdfPages> {
        read(&self.bytes(), first, enough)
    }

    fn first_page(&self) -> PdfPage {
        self.read(1, ALL).unwrap().pages.remove(0)
    }
}

/// Each call is the first for its version.
fn read(bytes: &[u8], first: u64, enough: Enough) -> Result<PdfPages> {
    static VERSION: AtomicU64 = AtomicU64::new(0);
    pdf_pages("a.pdf", &file_of(bytes), &VERSION.fetch_add(1, Ordering::Relaxed).to_string(), first, enough)
}

fn page_of(content: &str) -> PdfPage {
    Pdf { contents: &[content], ..Pdf::default() }.first_page()
}

/// Each glyph is 6 wide.
fn at(x: u32, y: u32, text: &str) -> String {
    format!("BT /F 10 Tf {x} {y} Td [({text})] TJ ET ")
}

#[test]
fn paging_stops_at_the_first_bound_and_gives_at_least_a_page() {
    let pdf = Pdf { contents: &[&at(9, 9, "one"), &at(9, 9, "two"), &at(9, 9, "three")], ..Pdf::default() };
    let read = |first, enough| {
        let PdfPages { total, pages } = pdf.read(first, enough).unwrap();
        assert_eq!(total, 3);
        pages.iter().map(|page| format!("{} {}", page.number, page.text)).collect::<String>()
    };
    assert_eq!(read(2, Enough { scans: 0, ..ALL }), "2 two\n3 three\n");
    assert_eq!(read(1, Enough { pages: 2, ..ALL }), "1 one\n2 two\n");
    assert_eq!(read(1, Enough { text_bytes: 5, ..ALL }), "1 one\n2 two\n");
    assert_eq!(read(3, Enough { pages: 0, text_bytes: 0, scans: 0 }), "3 three\n");
    assert_refused(pdf.read(4, ALL), Code::InvalidArgument, "a.pdf has only 3 pages");
}

#[test]
fn who_keeps_paging_gets_pages_that_were_read_ahead() {
    let read = |word, version, first| {
        let file = file_of(&Pdf { contents: &[&*at(9, 9, word); 4], ..Pdf::default() }.bytes());
        let pages =
            pdf_pages("long.pdf", &file, version, first, Enough { text_bytes: 1, ..ALL }).unwrap().pages;
        pages.iter().map(|page| format!("{} {}", page.number, page.text)).collect::<String>()
    };
    assert_eq!(read("old", "1", 1) + &read("old", "1", 2), "1 old\n2 old\n");
    assert_eq!(read("new", "1", 3), "3 old\n");
    assert_eq!(read("new", "2", 4), "4 new\n");
}

#[test]
fn glyphs_become_words_as_a_person_would_type_them() {
    let cases = [
        (at(50, 700, "ker) -30 (ned) -250 (words"), "kerned words\n"),
        (at(200, 700, "right") + &at(50, 700, "left"), "left\tright\n"),
        (at(50, 700, "a) -600 (c") + &at(56, 700, "b"), "abc\n"),
        (at(50, 700, "bold") + &at(50, 700, "bold"), "bold\n"),
        (at(50, 700, r"\001ne caf\002) 600 (e"), "fine café\n"),
        (at(50, 700, r"\(12 \005\) \004\003"), "אב (ג 12)\n"),
        (format!("/Span << /ActualText <FEFF263A> >> BDC {} EMC", at(50, 700, "xy")), "☺\n"),
        (format!("0 1 -1 0 600 0 cm {}", at(50, 300, "on its side")), "on its side\n"),
    ];
    for (content, text) in cases {
        assert_eq!(page_of(&content).text, text);
    }
}

#[test]
fn columns_come_one_after_the_other() {
    let content =
        at(50, 700, "a") + &at(50, 688, "b") + &at(50, 660, "c") + &at(300, 700, "d") + &at(300, 688, "e");
    assert_eq!(page_of(&content).text, "a\nb\n\nc\n\nd\ne\n");
}

#[test]
fn fields_and_comments_follow_the_nearest_line() {
    let pdf = Pdf {
        contents: &[&(at(50, 700, "Name") + &at(50, 688, "Agreed"))],
        in_pages: "/Annots [
            << /Subtype /Widget /Rect [90 686 99 696] /AS /Yes /Parent << /FT /Btn /T (terms) >> >>
            << /Subtype /Widget /Rect [90 698 190 708] /FT /Tx /T (who) /V <FEFF005A006F00EB> >>
            << /Subtype /Text /Rect [95 600 99 610] /Contents (Sign \\204 soon) >> ]",
        ..Pdf::default()
    };
    assert_eq!(
        pdf.first_page().text,
        "Name\n[Field who: Zoë]\nAgreed\n[Field terms: Yes]\n[Comment: Sign — soon]\n"
    );
}

#[test]
fn a_scan_comes_as_an_image_even_with_a_page_number_on_it() {
    let scan = format!("{HALF_SCAN} {}", at(500, 20, "7"));
    let pdf = Pdf { contents: &[&scan, &scan], ..Pdf::default() };
    let [page] = &pdf.read(1, Enough { scans: 1, ..ALL }).unwrap().pages[..] else { panic!("one page") };
    assert_eq!(page.text, "[This page is a scan or a picture, and comes as an image.]\n7\n");
    let image = image::load_from_memory(&page.scan.as_ref().unwrap().bytes).unwrap();
    assert_eq!(image.dimensions(), (1449, 1932));
    assert!(image.get_pixel(300, 900)[0] < 15 && image.get_pixel(1100, 900)[0] > 240);
}

#[test]
fn a_scan_with_recognised_text_gives_both() {
    let words = at(50, 700, "words");
    for content in [format!("{HALF_SCAN} 3 Tr {words}"), format!("{words} {FULL_SCAN}")] {
        let page = page_of(&content);
        assert!(page.scan.is_some() && page.text.ends_with("recognition errors.]\nwords\n"), "{}", page.text);
    }
}

#[test]
fn a_page_whose_font_names_no_characters_comes_as_an_image() {
    let page = page_of(&at(50, 700, r"a\006\006"));
    assert!(page.scan.is_some() && page.text.ends_with("image.]\na\u{fffd}\u{fffd}\n"), "{}", page.text);
}

/// As TeX writes them, with each glyph named by its code.
fn page_in_bitmap_font(text: &str) -> PdfPage {
    let names: String = (0..256).map(|code| format!("/a{code} ")).collect();
    let font = format!(
        "<< /Type /Font /Subtype /Type3 /FontMatrix [0.01 0 0 0.01 0 0] /FontBBox [0 0 60 80] /FirstChar 0 \
         /LastChar 255 /Widths [{}] /Encoding << /Differences [0 {names}] >> /CharProcs << >> >>",
        "60 ".repeat(256)
    );
    // The glyphs have no drawings, and a page that is blank would not come as an image.
    let content = at(50, 700, text) + "0 0 9 9 re f";
    Pdf { contents: &[&content], font: Some(&font), ..Pdf::default() }.first_page()
}

#[test]
fn the_bitmap_fonts_of_tex_are_read_as_text() {
    let cases = [
        (r"The \014rst o\016ce in the Hauptstra\031e", "The first office in the Hauptstraße\n"),
        (r"The \034rst o\036ce in the Hauptstra\377e", "The first office in the Hauptstraße\n"),
        (r"\020Another caf\351\021 opened in Wroc\252aw", "“Another café” opened in Wrocław\n"),
    ];
    for (codes, text) in cases {
        let page = page_in_bitmap_font(&codes.replace(' ', ") -400 ("));
        assert_eq!((&*page.text, page.scan.is_some()), (text, false));
    }
}

#[test]
fn a_greek_letter_in_a_bitmap_font_is_not_taken_for_a_ligature() {
    let page = page_in_bitmap_font(r"coe\016cient)]TJ[-400(\013x");
    assert!(page.text.ends_with("coefficient \u{fffd}x\n"), "{}", page.text);
}

#[test]
fn a_bitmap_font_in_an_order_of_its_own_comes_as_an_image() {
    for codes in [r"\001\002\003\003\004", "!#$$%&'", r"\317\360\350\342\345\362"] {
        let page = page_in_bitmap_font(codes);
        assert!(page.scan.is_some() && page.text.contains("do not name"), "{}", page.text);
    }
}

#[test]
fn a_picture_beside_text_is_mentioned() {
    let page = page_of(&format!("{} 0.2 0 0 1 0 0 cm {HALF_SCAN}", at(300, 700, "words")));
    assert_eq!(
        (&*page.text, page.scan.is_some()),
        ("[This page has pictures, which are left out.]\nwords\n", false)
    );
}

#[test]
fn a_blank_page_is_empty() {
    for content in ["", "1 g 0 0 600 800 re f"] {
        let page = page_of(content);
        assert_eq!((&*page.text, page.scan.is_some()), ("", false));
    }
}

#[test]
fn damage_is_named() {
    let whole = Pdf { contents: &["", ""], ..Pdf::default() }.bytes();
    let read = |bytes: &[u8]| read(bytes, 1, ALL);
    assert_refused(
        read(&whole[..whole.len() - 300]),
        Code::InvalidArgument,
        "a.pdf is damaged (its end is missing)",
    );
    assert_refused(read(b"%PDF-1.7\nstartxref\n0\n%%EOF"), Code::InvalidArgument, "a.pdf is damaged");

    let page_lost = String::from_utf8(whole).unwrap().replace("/Count 2", "/Count 3");
    assert!(read(page_lost.as_bytes()).unwrap().pages[0].text.contains("only 2 of its 3 pages"));
    let garbled = Pdf { contents: &["not deflated"], in_streams: "/Filter /FlateDecode", ..Pdf::default() };
    assert!(garbled.first_page().text.starts_with("[This page is damaged"));
}

#[test]
fn only_a_password_that_is_needed_to_open_it_refuses_a_pdf() {
    let locked = |content, user_check: &str| {
        let owner_check = "00".repeat(32);
        let in_trailer = &format!(
            "/ID [(id) (id)] /Encrypt << /Filter /Standard /V 1 /R 2 /P -64 /O <{owner_check}> /U <{user_check}> >>"
        );
        read(&with_cipher(Pdf { contents: &[content], in_trailer, ..Pdf::default() }), 1, ALL)
    };
    let placeholder = "#".repeat(ENCRYPTED.len());
    assert_eq!(locked(&placeholder, EMPTY_PASSWORD).unwrap().pages[0].text, "open\n");
    assert_refused(
        locked(&placeholder, &"11".repeat(32)),
        Code::InvalidArgument,
        "a.pdf is protected by a password",
    );
}

/// What the standard's 40-bit RC4 makes of an empty password, and of a page that says "open".
const EMPTY_PASSWORD: &str = "f1911f893f0dbf89a10e67242cc2bc3783089a638184cb4bef92fa347075c446";
const ENCRYPTED: &[u8] = b"\x70\xf3\xbc\xdf\x21\xbb\x40\x46\x0a\x7d\x85\xe2\x7b\x26\x92\xd8\xcb\x19\xc5\xf7";

fn with_cipher(pdf: Pdf) -> Vec<u8> {
    let mut bytes = pdf.bytes();
    let start = bytes.iter().position(|&byte| byte == b'#').unwrap();
    bytes[start..][..ENCRYPTED.len()].copy_from_slice(ENCRYPTED);
    bytes
}

#[cfg(target_os = "linux")]
#[test]
fn a_page_that_unpacks_to_gigabytes_runs_out_of_memory() {
    let vast_image = "600 0 0 800 0 0 cm BI /W 60000 /H 60000 /IM true /F /AHx ID 00> EI";
    let pdf = Pdf { contents: &[vast_image], ..Pdf::default() };
    assert_refused(pdf.read(1, ALL), Code::TooLarge, "a.pdf needs more memory");
}

#[test]
fn a_huge_file_is_refused_unread() {
    let file = file_of(b"%PDF-1.7\n");
    file.set_len(LARGEST_FILE + 1).unwrap();
    assert_refused(pdf_pages("a.pdf", &file, "huge", 1, ALL), Code::TooLarge, "a.pdf is 257 MB");
}
