//! Ties footnotes and endnotes to where they are cited, which the library's Markdown leaves out.

use office_oxide::ir::{Element, InlineContent, List, Note, Section, TextSpan};

pub(super) fn mark(sections: &mut [Section]) {
    let mut notes = Notes { foot: Series::called("Footnote"), end: Series::called("Endnote") };
    for section in sections {
        notes.mark_blocks(&mut section.elements);
    }
}

struct Notes {
    foot: Series,
    end: Series,
}

impl Notes {
    fn mark_blocks(&mut self, blocks: &mut [Element]) {
        for block in blocks {
            match block {
                Element::Heading(heading) => self.mark_citations(&mut heading.content),
                Element::Paragraph(paragraph) => self.mark_citations(&mut paragraph.content),
                Element::TextBox(text_box) => self.mark_blocks(&mut text_box.content),
                Element::List(list) => self.mark_list(list),
                Element::Table(table) => {
                    for cell in table.rows.iter_mut().flat_map(|row| &mut row.cells) {
                        self.mark_blocks(&mut cell.content);
                    }
                }
                Element::Footnote(note) => self.foot.label(note),
                Element::Endnote(note) => self.end.label(note),
                _ => {}
            }
        }
    }

    fn mark_list(&mut self, list: &mut List) {
        for item in &mut list.items {
            self.mark_blocks(&mut item.content);
            if let Some(nested) = &mut item.nested {
                self.mark_list(nested);
            }
        }
    }

    fn mark_citations(&mut self, content: &mut [InlineContent]) {
        for inline in content {
            let label = match inline {
                InlineContent::FootnoteRef(citation) => self.foot.cite(citation.note_id),
                InlineContent::EndnoteRef(citation) => self.end.cite(citation.note_id),
                _ => continue,
            };
            *inline = InlineContent::Text(TextSpan::plain(format!(" ({label})")));
        }
    }
}

struct Series {
    name: &'static str,
    /// Ids in the order cited, which is how Word numbers notes.
    cited: Vec<u32>,
}

impl Series {
    fn called(name: &'static str) -> Self {
        Self { name, cited: Vec::new() }
    }

    fn cite(&mut self, id: u32) -> String {
        self.cited.push(id);
        format!("{} {}", self.name, self.cited.len())
    }

    fn label(&self, note: &mut Note) {
        // Comments come as endnotes, with ids of their own.
        let is_comment = note.author.is_some() || note.marker.as_deref() == Some("Comment");
        if !is_comment && let Some(place) = self.cited.iter().position(|&id| id == note.id) {
            note.marker = Some(format!("{} {}", self.name, place + 1));
        }
        // The library shows a marker only on a note that has an author.
        note.author.get_or_insert_default();
    }
}
