//! `session_get`.

use longarm_models::Message;
use longarm_protocol::{Fields, Result, budget, fields, frames::Reply, refuse, tools::SessionGet};

use super::session::{Session, Turn};
use crate::query::Query;

const DEFAULT_TURNS: u32 = 5;
const SYSTEM_PROMPT_WEIGHT: usize = 2_000;
const ROOM: usize = budget::PAGE - SYSTEM_PROMPT_WEIGHT;

pub async fn get(query: Query, arguments: SessionGet) -> Result<Reply> {
    let Some(id) = arguments.session_id else { refuse!(InvalidArgument, "Pass session_id.") };
    let session = Session::get(&query.daemon, id).await?;
    let wanted = arguments.last.unwrap_or(if arguments.full { u32::MAX } else { DEFAULT_TURNS }) as usize;
    let mut newest_first = Vec::new();
    for chapter in (0..=session.chapter).rev() {
        if newest_first.len() < wanted {
            newest_first.extend(session.chapter(&query.daemon, chapter).await?.into_iter().rev());
        }
    }
    newest_first.truncate(wanted);

    let mut fields = fields! {
        "session_id": id,
        "title": session.title,
        "model": session.model,
        "system_prompt": session.system_prompt.as_ref().map(|prompt| budget::brief(prompt, SYSTEM_PROMPT_WEIGHT)),
        "settings": session.settings,
        "context": session.context,
        "turn_count": session.turns,
        "compactions": session.chapter,
    };
    fields.extend(if arguments.full {
        newest_first.reverse();
        let start = budget::parse_cursor(arguments.cursor.as_deref())?.unwrap_or(0);
        whole(&Message::transcript(&session.messages(newest_first)), start)?
    } else {
        in_brief(&newest_first, session.turns)
    });
    Ok(Reply { fields, ..Reply::default() })
}

fn whole(transcript: &str, start: usize) -> Result<Fields> {
    let Some(rest) = transcript.get(start..) else {
        refuse!(InvalidArgument, "That cursor is not from this transcript. Start again without one.");
    };
    let page = budget::head(rest, ROOM);
    let more = page.len() < rest.len();
    Ok(fields! { "transcript": page, "more": more, "cursor": more.then(|| (start + page.len()).to_string()) })
}

fn in_brief(newest_first: &[Turn], newest: u32) -> Fields {
    let share = (ROOM / 3 / newest_first.len().max(1)).max(200);
    let mut shortened = false;
    let mut brief = |text: &str| {
        shortened |= budget::head(text, share).len() < text.len();
        budget::brief(text, share)
    };
    let row = |(turn, number): (&Turn, u32)| {
        fields! {
            "turn": number,
            "message": brief(turn.message.text.get(turn.words_start..).unwrap_or_default()),
            "attached": (!turn.attached.is_empty()).then(|| brief(&turn.attached.join(", "))),
            "answer": brief(&turn.answer),
            "cut_off": turn.cut,
        }
    };
    let mut rows: Vec<_> = newest_first.iter().zip((1..=newest).rev()).map(row).collect();
    rows.truncate(budget::count_within(&rows, ROOM));
    rows.reverse();
    let is_partial = shortened || rows.len() < newest as usize;
    fields! { "turns": rows, "next": is_partial.then_some("This is not all of it; pass full: true for the whole transcript.") }
}
