//! Word documents and presentations as Markdown.

use office_oxide::{
    DocumentFormat, DocumentIR,
    ir::{Metadata, Section},
    pptx::layout::MASTER_TEXT_SECTION_TITLE,
};

use super::footnotes;

pub(super) fn markdown(DocumentIR { metadata, mut sections }: DocumentIR) -> String {
    footnotes::mark(&mut sections);
    let mut blocks = Vec::new();
    // First, because few read a long file to its end.
    if metadata.text_truncated {
        blocks.push(format!("[Some of this file could not be read. {}]", metadata.warnings.join("; ")));
    }
    let count = sections.len();
    for (section, number) in sections.into_iter().zip(1..) {
        if matches!(metadata.format, DocumentFormat::Ppt | DocumentFormat::Pptx) {
            blocks.push(slide_heading(&section, number, count));
        }
        // A title is a copy of a heading in the section, or made up.
        let sections = vec![Section { title: None, ..section }];
        blocks.push(DocumentIR { metadata: Metadata::default(), sections }.to_markdown());
    }
    blocks.retain(|block| !block.trim().is_empty());
    blocks.join("\n\n")
}

fn slide_heading(section: &Section, number: usize, count: usize) -> String {
    if number == count && section.title.as_deref() == Some(MASTER_TEXT_SECTION_TITLE) {
        "# Slide master".into()
    } else {
        format!("# Slide {number}{}", super::hidden_mark(section.hidden))
    }
}
