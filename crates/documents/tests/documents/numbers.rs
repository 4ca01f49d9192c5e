use crate::office::{links, package, text_of};

/// Each case is a format code, a number, and its text. `name` keeps one test's workbook apart from another's.
#[track_caller]
fn assert_shown(name: &str, cases: &[(&str, f64, &str)]) {
    let (mut formats, mut styles, mut row) = (String::new(), String::new(), String::new());
    for (style, (code, number, _)) in cases.iter().enumerate() {
        let code: String = code.chars().map(|character| format!("&#{};", u32::from(character))).collect();
        let id = 164 + style;
        formats += &format!(r#"<numFmt numFmtId="{id}" formatCode="{code}"/>"#);
        styles += &format!(r#"<xf numFmtId="{id}"/>"#);
        row += &format!(r#"<c s="{style}"><v>{number}</v></c>"#);
    }
    let file = package(&[
        (
            "xl/workbook.xml",
            r#"<workbook @><sheets><sheet name="A" sheetId="1" r:id="r1"/></sheets></workbook>"#,
        ),
        ("xl/_rels/workbook.xml.rels", &links(&[("worksheet", "1.xml"), ("styles", "styles.xml")])),
        ("xl/1.xml", &format!(r#"<worksheet @><sheetData><row r="1">{row}</row></sheetData></worksheet>"#)),
        (
            "xl/styles.xml",
            &format!("<styleSheet @><numFmts>{formats}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>"),
        ),
    ]);
    let text = text_of(name, &file);
    let cells = text.lines().nth(2).unwrap().split('|').skip(1).map(str::trim);
    let found: Vec<_> =
        cases.iter().zip(cells).map(|(&(code, number, _), cell)| (code, number, cell)).collect();
    assert_eq!(found, cases);
}

#[test]
fn digits_are_padded_and_go_around_literals() {
    let phone = r"[<=9999999]###\-####;\(###\)\ ###\-####";
    assert_shown(
        "codes",
        &[
            ("00000", 1234.0, "01234"),
            ("00000", 1234567.0, "1234567"),
            (r"00000\-0000", 12345678.0, "01234-5678"),
            (r"000\-00\-0000", 12345678.0, "012-34-5678"),
            (phone, 5551234.0, "555-1234"),
            (phone, 2125551234.0, "(212) 555-1234"),
            (r"0#\ ##\ ##\ ##\ ##", 123456789.0, "01 23 45 67 89"),
            (r"000\.000\.000\-00", 1234567890.0, "012.345.678-90"),
            ("00/00/0000", 1022026.0, "01/02/2026"),
            (r#""No; "000"#, 7.0, "No; 007"),
            (r#""about "General" kg""#, 1.5, "about 1.5 kg"),
            ("@", 1.5, "1.5"),
        ],
    );
}

#[test]
fn amounts_are_grouped_scaled_and_rounded() {
    assert_shown(
        "amounts",
        &[
            ("#,##0.00", 999999.995, "1,000,000.00"),
            ("#,##0,", 1999.0, "2"),
            (r#"0.0,,"M""#, 1250000.0, "1.3M"),
            ("0.0#", 1.5, "1.5"),
            ("#.00", 0.5, ".50"),
            (".00", 12.5, "12.50"),
            ("0.0%", 0.0285, "2.9%"),
            (r"0\%", 5.0, "5%"),
            ("0", 1e21, "1000000000000000000000"),
            ("0.00", 1e-40, "0.00"),
            (r"#,##0.00\ [$€-407]", 1234.5, "1,234.50 €"),
            (r"#,##0\ _D_M", 1234.0, "1,234"),
            ("0.00E+00", 0.00012345, "1.23E-04"),
            ("0.00E+00", 99999.0, "1.00E+05"),
            ("##0.0E+0", 12345.0, "12.3E+3"),
            ("# ?/?", 1.5, "1 1/2"),
            ("# ??/??", 0.3125, "5/16"),
            ("# ?/?", 1.99, "2"),
            ("# ?/10", 2.5, "2 5/10"),
            ("?/?", 1.5, "3/2"),
        ],
    );
}

#[test]
fn a_sign_or_a_condition_picks_the_section() {
    let accounting = r#"_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)"#;
    assert_shown(
        "signs",
        &[
            (accounting, 1234.5, "$1,234.50"),
            (accounting, -1234.5, "$(1,234.50)"),
            (accounting, 0.0, "$-"),
            ("$0.00", -5.0, "-$5.00"),
            ("0.00", -0.001, "0.00"),
            ("0;@", -5.0, "-5"),
            ("0_);[Red]0", -5.0, "-5"),
            (r#"[<1000]0;0,"k""#, -5.0, "-5"),
            (r#"[>=1000]0,"k";0"#, -5.0, "-5"),
            (r#"[=1]"yes";[=0]"no""#, 1.0, "yes"),
            (r#"[=1]"yes";[=0]"no""#, 2.0, "2"),
            (";;;", 5.0, "5"),
            ("[$-409]h:mm AM/PM;@", 0.75, "18:00:00"),
            ("mmm yyyy", 46096.0, "2026-03-15"),
        ],
    );
}
