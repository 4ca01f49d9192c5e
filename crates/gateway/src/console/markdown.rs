//! Renders what an agent wrote. It is hostile text: it never becomes markup of its own, a script link or an image.

use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd, html,
};
use url::Url;

pub fn render(text: &str) -> String {
    let (mut events, mut links) = (Vec::new(), Vec::new());
    for event in Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        let event = match event {
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            // The language would become a class of the writer's choosing.
            Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
            }
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            // Alignment would be an inline style, which the pages' policy forbids.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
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
                let url = Url::parse(&dest_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.filter(|_| links.is_empty());
                events.extend(url.as_ref().map(opening_tag));
                links.push(url.map(|url| (url, link_type)));
                continue;
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                if let Some((url, link_type)) = links.pop().flatten() {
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

fn opening_tag(url: &Url) -> Event<'static> {
    let Ok(href) = askama::filters::escape(url, askama::filters::Html);
    Event::InlineHtml(
        format!(r#"<a href="{href}" rel="noopener noreferrer nofollow" target="_blank">"#).into(),
    )
}
