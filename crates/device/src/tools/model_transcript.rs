//! `session_get`.

use longarm_models::Message;
use longarm_protocol::{
    Result, budget, refuse,
    tools::{ModelHistory, ModelSession, ModelTurn, SessionGet},
};

use super::{AnswerQuery, Query};
use crate::models::{Session, Turn};

const DEFAULT_TURNS: u32 = 5;
const SYSTEM_PROMPT_WEIGHT: usize = 2_000;
const ROOM: usize = budget::PAGE - SYSTEM_PROMPT_WEIGHT;

impl AnswerQuery for SessionGet {
    async fn answer(self, query: &mut Query<'_>) -> Result<ModelSession> {
        let models = &query.services.models;
        let Some(id) = self.session_id else { refuse!(InvalidArgument, "Pass session_id.") };
        let session = Session::get(models, id).await?;
        let wanted = self.last.unwrap_or(if self.full { u32::MAX } else { DEFAULT_TURNS }) as usize;
        let mut newest_first = Vec::new();
        for chapter in (0..=session.chapter).rev() {
            if newest_first.len() < wanted {
                newest_first.extend(session.chapter(models, chapter).await?.into_iter().rev());
            }
        }
        newest_first.truncate(wanted);

        let history = if self.full {
            newest_first.reverse();
            let start = budget::parse_cursor(self.cursor.as_deref())?.unwrap_or(0);
            whole(&Message::transcript(&session.messages(newest_first)), start)?
        } else {
            in_brief(&newest_first, session.turns)
        };
        Ok(ModelSession {
            session_id: id,
            title: session.title,
            model: session.model,
            system_prompt: session.system_prompt.map(|prompt| budget::brief(&prompt, SYSTEM_PROMPT_WEIGHT)),
            settings: session.settings,
            context: session.context,
            turn_count: session.turns,
            compactions: session.chapter,
            history,
        })
    }
}

fn whole(transcript: &str, start: usize) -> Result<ModelHistory> {
    let Some(rest) = transcript.get(start..) else {
        refuse!(InvalidArgument, "That cursor is not from this transcript. Start again without one.");
    };
    let page = budget::head(rest, ROOM);
    let cursor = (page.len() < rest.len()).then(|| (start + page.len()).to_string());
    Ok(ModelHistory::Whole { transcript: page.into(), paging: cursor.into() })
}

fn in_brief(newest_first: &[Turn], newest: u32) -> ModelHistory {
    let share = (ROOM / 3 / newest_first.len().max(1)).max(200);
    let mut shortened = false;
    let mut brief = |text: &str| {
        shortened |= budget::head(text, share).len() < text.len();
        budget::brief(text, share)
    };
    let row = |(turn, number): (&Turn, u32)| ModelTurn {
        turn: number,
        message: brief(turn.message.text.get(turn.words_start..).unwrap_or_default()),
        attached: (!turn.attached.is_empty()).then(|| brief(&turn.attached.join(", "))),
        answer: brief(&turn.answer),
        cut_off: turn.cut,
    };
    let mut rows: Vec<_> = newest_first.iter().zip((1..=newest).rev()).map(row).collect();
    rows.truncate(budget::count_within(&rows, ROOM));
    rows.reverse();
    let is_partial = shortened || rows.len() < newest as usize;
    let next = is_partial.then(|| "This is not all of it; pass full: true for the whole transcript.".into());
    ModelHistory::InBrief { turns: rows, next }
}
