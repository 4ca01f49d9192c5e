//! Renders what an agent wrote. It is hostile text: it never becomes markup of its own, a script link or an image.

use std::ops::Range;

use pulldown_cmark::{
    Alignment, CodeBlockKind, CowStr, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd, html,
};
use url::Url;

pub fn render(text: &str) -> String {
    let (mut events, mut links) = (Vec::new(), Vec::new());
    for (event, span) in parse(text) {
        let event = match event {
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if is_code(text, &span, 1) => {
                Event::Text(text[span][..1].into())
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if is_code(text, &span, 2) => {
                Event::Text(text[span][..2].into())
            }
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            // The language would become a class of the writer's choosing.
            Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
            }
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            // Alignment would be an inline style, which the pages' policy forbids.
            Event::Start(Tag::Table(columns)) => {
                events.push(Event::Html(
                    r#"<div class="wide" tabindex="0" role="group" aria-label="Table">"#.into(),
                ));
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            Event::End(TagEnd::Table) => {
                events.push(event);
                Event::Html("</div>".into())
            }
            // All of them rank below the page's own headings.
            Event::Start(Tag::Heading { .. }) => Event::Start(Tag::Heading {
                level: HeadingLevel::H3,
                id: None,
                classes: Vec::new(),
                attrs: Vec::new(),
            }),
            Event::End(TagEnd::Heading(_)) => Event::End(TagEnd::Heading(HeadingLevel::H3)),
            Event::SoftBreak => Event::HardBreak,
            Event::Start(Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. }) => {
                let url = web_address(&dest_url);
                let url = url.filter(|_| links.is_empty());
                events.extend(url.as_ref().map(opening_tag));
                // A file's path is worth reading, though it leads nowhere here.
                let path = Some(dest_url).filter(|path| Url::parse(path).is_err() && !path.is_empty());
                links.push((url.map(|url| (url, link_type)), path));
                continue;
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let (web, path) = links.pop().unwrap_or_default();
                let is_told = |path: &CowStr| matches!(events.last(), Some(Event::Text(words) | Event::Code(words)) if words == path);
                let path = path.filter(|path| !is_told(path));
                events.extend(path.map(|path| Event::Text(format!(" ({path})").into())));
                if let Some((url, link_type)) = web {
                    // A link's words can claim anything, so where it leads is said too.
                    let host = Event::Text(format!(" ({})", url.host_str().unwrap_or_default()).into());
                    events.extend((link_type != LinkType::Autolink).then_some(host));
                    events.push(Event::InlineHtml("</a>".into()));
                }
                continue;
            }
            other => other,
        };
        events.push(event);
    }
    let mut rendered = String::new();
    html::push_html(&mut rendered, events.into_iter());
    rendered
}

/// The line that opens the code block in which `text` breaks off, or else nothing.
pub fn open_fence(text: &str) -> String {
    // Only an open block would take this in.
    let went_on = format!("{text}\n\nand so on");
    let mut blocks = parse(&went_on)
        .filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))));
    let open = blocks.find(|(_, span)| span.end == went_on.len());
    open.and_then(|(_, span)| went_on[span].split_inclusive('\n').next()).unwrap_or_default().into()
}

/// The address, if a link may lead there.
pub fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn parse(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).into_offset_iter()
}

/// Whether emphasis with so many marks at each end is rather a part of code: `__init__.py`, `src/*.rs, lib/*.rs`, `2*3*4`.
fn is_code(text: &str, span: &Range<usize>, marks: usize) -> bool {
    let before = text[..span.start].chars().next_back().unwrap_or(' ');
    let is_inside_word = before == '/' || before.is_ascii_alphanumeric();
    match text[span.clone()].starts_with('_') {
        true => is_inside_word || !text[span.clone()].contains(char::is_whitespace),
        false => before == '/' || marks == 1 && is_inside_word,
    }
}

fn opening_tag(url: &Url) -> Event<'static> {
    let Ok(href) = askama::filters::escape(url, askama::filters::Html);
    Event::InlineHtml(
        format!(r#"<a href="{href}" rel="noopener noreferrer nofollow" target="_blank">"#).into(),
    )
}
