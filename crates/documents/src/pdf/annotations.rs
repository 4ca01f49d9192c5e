//! Form fields and comments, which lie on a page but are no part of its content.

use std::iter;

use hayro::{
    hayro_interpret::RectExt,
    hayro_syntax::{
        object::{
            Array, Dict, Name, Object, Rect,
            dict::keys::{ANNOTS, AS, CONTENTS, F, FF, FT, PARENT, RECT, SUBTYPE, T, TU, V},
        },
        page::Page,
    },
    kurbo::Point,
};

use super::strings::{decode, text_at};

const HIDDEN: u32 = 1 << 1;
const PUSH_BUTTON: u32 = 1 << 16;
/// A field's parents can form a loop.
const MOST_ANCESTORS: usize = 16;

pub(super) struct Annotation {
    /// The middle of its left edge.
    pub(super) at: Point,
    pub(super) text: String,
}

pub(super) fn of(page: &Page) -> Vec<Annotation> {
    let all = page.raw().get::<Array>(ANNOTS);
    all.iter().flat_map(Array::filter_iter::<Dict>).filter_map(|dict| annotation(&dict)).collect()
}

fn annotation(dict: &Dict) -> Option<Annotation> {
    if dict.get::<u32>(F).unwrap_or(0) & HIDDEN != 0 {
        return None;
    }
    let text = match dict.get::<Name>(SUBTYPE)?.as_str() {
        "Widget" => field(dict)?,
        // The one describes its target, and the other repeats its parent.
        "Link" | "Popup" => return None,
        _ => format!("[Comment: {}]", text_at(dict, CONTENTS).filter(|text| !text.trim().is_empty())?),
    };
    let place = dict.get::<Rect>(RECT)?.to_kurbo().abs();
    Some(Annotation {
        at: Point::new(place.x0, place.center().y),
        text: text.replace("\r\n", "\n").replace('\r', "\n"),
    })
}

fn field(widget: &Dict) -> Option<String> {
    let lineage: Vec<Dict> =
        iter::successors(Some(widget.clone()), |dict| dict.get(PARENT)).take(MOST_ANCESTORS).collect();
    if lineage.iter().find_map(|dict| dict.get::<u32>(FF)).unwrap_or(0) & PUSH_BUTTON != 0 {
        return None;
    }
    let name = [TU, T].into_iter().find_map(|key| lineage.iter().find_map(|dict| text_at(dict, key)));
    let is_button =
        lineage.iter().find_map(|dict| dict.get::<Name>(FT)).is_some_and(|kind| kind.as_str() == "Btn");
    // Radio buttons share one value, but each has its own state.
    let state = widget.get::<Object>(AS).filter(|_| is_button);
    let value = state.or_else(|| lineage.iter().find_map(|dict| dict.get(V))).map(value_text);
    Some(format!("[Field {}: {}]", name.unwrap_or_default(), value.unwrap_or_default()))
}

fn value_text(value: Object) -> String {
    match value {
        Object::String(text) => decode(text.as_bytes()),
        Object::Stream(text) => decode(&text.decoded().unwrap_or_default()),
        Object::Name(state) => state.as_str().into(),
        Object::Array(choices) => choices.iter().map(value_text).collect::<Vec<_>>().join(", "),
        Object::Dict(_) => "signed".into(),
        _ => String::new(),
    }
}
