//! What is added to each page that has forms, so that no template can forget it.

use std::cell::Cell;

use askama::Template;
use axum::http::Uri;
use lol_html::{
    RewriteStrSettings, element,
    html_content::{ContentType, Element},
    rewrite_str,
};
use uuid::Uuid;

use crate::web::notice::{Notice, Typed};

pub const NONCE_FIELD: &str = "_nonce";
pub const PAGE_FIELD: &str = "_page";
pub const FORM_FIELD: &str = "_form";

/// Tells one showing of a page from any other.
#[derive(Clone)]
pub struct Stamp {
    nonce: Uuid,
    page: String,
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% for (name, value) in fields %}<input type="hidden" name="{{ name }}" value="{{ value }}">{% endfor %}"#
)]
struct Hidden<'a> {
    fields: [(&'a str, &'a str); 3],
}

#[derive(Template)]
#[template(path = "notice.html")]
struct Banner<'a> {
    notice: &'a Notice,
    /// A message whose form is no longer on the page.
    unsent: Option<&'a str>,
}

impl Stamp {
    pub fn for_page(address: &Uri) -> Self {
        Self {
            nonce: Uuid::new_v4(),
            page: address.path_and_query().map_or("/", |page| page.as_str()).into(),
        }
    }

    pub fn apply(&self, html: &str) -> String {
        let stamp = element!("form[method=post]", |form| {
            let fields = [
                (NONCE_FIELD, &*self.nonce.to_string()),
                (PAGE_FIELD, &self.page),
                (FORM_FIELD, &name_of(form)),
            ];
            form.prepend(&Hidden { fields }.render()?, ContentType::Html);
            Ok(())
        });
        rewrite(html, RewriteStrSettings::new().append_element_content_handler(stamp))
    }
}

pub fn with_notice(html: &str, notice: &Notice) -> String {
    let (html, unsent) = match notice {
        Notice::Refused { typed, .. } => refill(html, typed),
        Notice::Done { .. } => (html.into(), None),
    };
    let show = element!("main", |main| {
        main.prepend(&Banner { notice, unsent }.render()?, ContentType::Html);
        Ok(())
    });
    rewrite(&html, RewriteStrSettings::new().append_element_content_handler(show))
}

/// Also gives the message that was typed, if the page has no place for it.
fn refill<'a>(html: &str, typed: &'a Typed) -> (String, Option<&'a str>) {
    let (is_inside, was_found, list) = (Cell::new(false), Cell::new(false), Cell::new(String::new()));
    let fill = element!(
        "form, form input, form textarea, form select, form option, details[data-form]",
        |element| {
            let [name, kind, value] = ["name", "type", "value"].map(|it| attribute(element, it));
            match (element.tag_name().as_str(), kind.as_str()) {
                ("details", _) if attribute(element, "data-form") == typed.form => {
                    mark(element, "open", true)
                }
                ("form", _) => {
                    is_inside.set(name_of(element) == typed.form);
                    was_found.set(was_found.get() || is_inside.get());
                }
                _ if !is_inside.get() => {}
                ("select", _) => list.set(name),
                ("option", _) => {
                    let name = list.take();
                    mark(element, "selected", typed.values(&name).any(|it| it == value));
                    list.set(name);
                }
                ("input", "checkbox" | "radio") => {
                    mark(element, "checked", typed.values(&name).any(|it| it == value))
                }
                ("input", "hidden") => {}
                (tag, _) => match (typed.values(&name).next(), tag) {
                    // A browser drops a text box's first line end.
                    (Some(text), "textarea") => {
                        element.set_inner_content(&format!("\n{text}"), ContentType::Text)
                    }
                    (Some(text), _) => element.set_attribute("value", &text.replace('&', "&amp;"))?,
                    (None, _) => {}
                },
            }
            Ok(())
        }
    );
    let html = rewrite(html, RewriteStrSettings::new().append_element_content_handler(fill));
    (
        html,
        typed.values("message").chain(typed.values("text")).find(|text| !was_found.get() && !text.is_empty()),
    )
}

/// A form that shares its action with another on its page has an id.
fn name_of(form: &Element) -> String {
    Some(attribute(form, "id")).filter(|id| !id.is_empty()).unwrap_or_else(|| attribute(form, "action"))
}

/// Without the escapes that our templates write.
fn attribute(element: &Element, name: &str) -> String {
    let escapes = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    escapes.iter().fold(element.get_attribute(name).unwrap_or_default(), |text, (escape, plain)| {
        text.replace(escape, plain)
    })
}

fn mark(element: &mut Element, name: &str, is_set: bool) {
    element.remove_attribute(name);
    if is_set {
        element.set_attribute(name, "").expect("the name is ours");
    }
}

fn rewrite(html: &str, settings: RewriteStrSettings) -> String {
    rewrite_str(html, settings).expect("our pages are well formed")
}
