//! Workbooks as Markdown. Their cells are mended in place, and the library then writes them row by row, in a
//! fraction of the memory that its model of any document would take.

use std::collections::HashMap;

use office_oxide::{
    xls::{self, XlsDocument},
    xlsx::{self, SheetState, StyleSheet, XlsxDocument},
};

use super::numbers::{Format, Shown};

pub(super) fn of_xlsx(mut book: XlsxDocument) -> String {
    let mut formats = HashMap::new();
    for sheet in &mut book.worksheets {
        sheet.name = heading(&sheet.name, sheet.state != SheetState::Visible);
        // They are for printing, and mostly repeat the sheet's name and a page number.
        sheet.header_footer = Default::default();
        for cell in sheet.rows.iter_mut().flat_map(|row| &mut row.cells) {
            let style = cell.style_index;
            cell.value = match (&cell.value, cell.formula()) {
                (&xlsx::CellValue::Number(number), _) => {
                    let format =
                        formats.entry(style).or_insert_with(|| format_of(book.styles.as_ref(), style));
                    match format.show(number) {
                        Shown::Number(number) => xlsx::CellValue::Number(number),
                        Shown::Text(text) => xlsx::CellValue::String(text),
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

fn format_of(styles: Option<&StyleSheet>, style: Option<u32>) -> Format {
    let Some((styles, style)) = styles.zip(style) else { return Format::default() };
    Format::new(styles.number_format_id_for(style).unwrap_or(0), styles.number_format_override_for(style))
}

pub(super) fn of_xls(mut book: XlsDocument, formats: &[Format]) -> String {
    for sheet in &mut book.sheets {
        sheet.name = heading(&sheet.name, sheet.hidden);
        for (value, &style) in
            sheet.rows.iter_mut().zip(&sheet.xf).flat_map(|(row, styles)| row.iter_mut().zip(styles))
        {
            let xls::CellValue::Number(number) = *value else { continue };
            *value = match formats.get(usize::from(style)).unwrap_or(&Format::default()).show(number) {
                Shown::Number(number) => xls::CellValue::Number(number),
                Shown::Text(text) => xls::CellValue::String(text),
            };
        }
    }
    book.to_markdown()
}

fn heading(name: &str, is_hidden: bool) -> String {
    format!("Sheet{}: {name}", super::hidden_mark(is_hidden))
}
