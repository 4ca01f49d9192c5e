use longarm_documents::office_text;
use longarm_protocol::Code;

use crate::{
    assert_refused, file_of,
    office::{compound_file, text_of},
};

fn record(version: u16, kind: u16, body: &[u8]) -> Vec<u8> {
    [&version.to_le_bytes()[..], &kind.to_le_bytes(), &(body.len() as u32).to_le_bytes(), body].concat()
}

fn atom(kind: u16, numbers: &[usize]) -> Vec<u8> {
    record(0, kind, &numbers.iter().flat_map(|&number| (number as u32).to_le_bytes()).collect::<Vec<_>>())
}

fn container(kind: u16, records: &[Vec<u8>]) -> Vec<u8> {
    record(0xf, kind, &records.concat())
}

/// Each slide has a title and a body, which the outline holds.
fn deck(slides: &[[&str; 2]]) -> Vec<u8> {
    let (mut outline, mut objects) = (Vec::new(), Vec::new());
    for (number, texts) in slides.iter().enumerate() {
        outline.push(atom(1011, &[2 + number, 0, 2, 256 + number, 0]));
        let mut shapes = Vec::new();
        for (place, text) in texts.iter().enumerate() {
            outline.push(atom(3999, &[place]));
            if !text.is_empty() {
                outline.push(record(0, 4008, text.as_bytes()));
            }
            shapes.push(container(0xf004, &[container(0xf00d, &[atom(3998, &[place])])]));
        }
        objects.push(container(1006, &shapes));
    }
    objects.insert(0, container(1000, &[container(4080, &outline)]));

    let (mut stream, mut directory) = (Vec::new(), vec![objects.len() << 20 | 1]);
    for object in objects {
        directory.push(stream.len());
        stream.extend(object);
    }
    let last_save = atom(4085, &[0, 0, 0, stream.len(), 1, 0, 0]);
    compound_file(&[("PowerPoint Document", &[stream, atom(6002, &directory), last_save].concat())])
}

#[test]
fn an_empty_placeholder_does_not_cost_a_slide_its_other_text() {
    let file = deck(&[["Plan", "Grow"], ["", "Untitled"], ["Questions", ""]]);
    for name in ["talk.ppt", "talk"] {
        assert_eq!(
            text_of(name, &file),
            "# Slide 1\n\n# Plan\n\nGrow\n\n# Slide 2\n\nUntitled\n\n# Slide 3\n\n# Questions\n"
        );
    }
}

#[test]
fn powerpoint_95_and_earlier_are_named() {
    let of_95 =
        compound_file(&[("PowerPoint Document", b"\x03\0\0\0"), ("PersistentStorage Directory", b"")]);
    for file in [of_95, compound_file(&[("PP40", b"")])] {
        let outcome = office_text("1995.ppt", &file_of(&file), "1");
        assert_refused(
            outcome,
            Code::InvalidArgument,
            "cannot be read (it is from PowerPoint 95 or earlier)",
        );
    }
}
