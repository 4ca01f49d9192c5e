//! Workbooks as Markdown. Their cells are mended in place, and the library then writes them row by row, in a
//! fraction of the memory that its model of any document would take.

use std::collections::HashMap;

use office_oxide::{
    xls::{self, XlsDocument},
    xlsx::{self, DateTimeValue, SheetState, StyleSheet, XlsxDocument, date, numfmt},
};

use super::numbers::{Mended, Shown, is_time_only};

/// The library keeps the formats of an .xls file to itself, so there a date in the calendar's first year is
/// taken for a time.
const FIRST_YEAR: f64 = 366.0;
/// In days. A larger number in a time format is a date too, and keeps it.
const LONGEST_DURATION: f64 = 10_000.0;

pub(super) fn of_xlsx(mut book: XlsxDocument) -> String {
    let mut shown_by_style = HashMap::new();
    for sheet in &mut book.worksheets {
        sheet.name = heading(&sheet.name, sheet.state != SheetState::Visible);
        // They are for printing, and mostly repeat the sheet's name and a page number.
        sheet.header_footer = Default::default();
        for cell in sheet.rows.iter_mut().flat_map(|row| &mut row.cells) {
            let style = cell.style_index;
            cell.value = match (&cell.value, cell.formula()) {
                (&xlsx::CellValue::Number(number), _) => {
                    let shown =
                        *shown_by_style.entry(style).or_insert_with(|| shown_in(book.styles.as_ref(), style));
                    match shown.mend(number) {
                        Mended::Number(number) => xlsx::CellValue::Number(number),
                        Mended::Text(_) if number > LONGEST_DURATION => continue,
                        Mended::Text(text) => xlsx::CellValue::String(text),
                    }
                }
                // Scripts write formulas without their results.
                (xlsx::CellValue::Empty, Some(formula)) => xlsx::CellValue::String(format!("={formula}")),
                _ => continue,
            };
        }
    }
    book.to_markdown()
}

fn shown_in(styles: Option<&StyleSheet>, style: Option<u32>) -> Shown {
    let Some((styles, style)) = styles.zip(style) else { return Shown::InFull };
    let id = styles.number_format_id_for(style).unwrap_or(0);
    let custom = styles.number_format_override_for(style);
    if !date::is_date_cell(Some(style), Some(styles)) {
        Shown::by(|number| numfmt::apply_format(number, id, custom))
    } else if custom.or(numfmt::builtin_format_code(id)).is_some_and(is_time_only) {
        Shown::AsTime
    } else {
        Shown::Rounded
    }
}

pub(super) fn of_xls(mut book: XlsDocument) -> String {
    for sheet in &mut book.sheets {
        sheet.name = heading(&sheet.name, sheet.hidden);
        for (value, &style) in
            sheet.rows.iter_mut().zip(&sheet.xf).flat_map(|(row, styles)| row.iter_mut().zip(styles))
        {
            let xls::CellValue::Number(number) = *value else { continue };
            let show = |number| sheet.formats.display(&xls::CellValue::Number(number), style).into_owned();
            let is_time = number < FIRST_YEAR && DateTimeValue::parse_iso8601(&show(FIRST_YEAR)).is_some();
            *value = match if is_time { Shown::AsTime } else { Shown::by(show) }.mend(number) {
                Mended::Number(number) => xls::CellValue::Number(number),
                Mended::Text(text) => xls::CellValue::String(text),
            };
        }
    }
    book.to_markdown()
}

fn heading(name: &str, is_hidden: bool) -> String {
    format!("Sheet{}: {name}", super::hidden_mark(is_hidden))
}
