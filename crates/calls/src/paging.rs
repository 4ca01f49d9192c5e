//! Cuts a list to one page.

use longarm_protocol::{budget, tools::Paging};
use serde::Serialize;

const MAX_ROWS: usize = 40;

/// How many rows to read for one page. One more than [`page`] shows tells it that there are more.
pub const PAGE_ROWS: i64 = MAX_ROWS as i64 + 1;

/// The leading `rows` that fit in `weight`. The cursor for the rest is the last one's id.
pub fn page<T: Serialize>(
    rows: impl IntoIterator<Item = (impl ToString, T)>,
    weight: usize,
) -> (Vec<T>, Paging) {
    let (ids, mut rows): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let shown = budget::count_within(&rows, weight).min(MAX_ROWS);
    let cursor = (shown < rows.len()).then(|| ids[shown - 1].to_string());
    rows.truncate(shown);
    (rows, cursor.into())
}
