//! A review's diff, page by page. The first page keeps it, so that no later one makes it again.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use longarm_protocol::{Code, Result, budget, diff, refuse, tools::Review};
use parking_lot::Mutex;

/// A longer diff starts with a list of its files.
const PAGES_WITHOUT_A_LIST: usize = 2;

/// Of one review's diff, and of all that are kept.
pub(super) const LONGEST_DIFF: usize = 48 << 20;

const KEPT_FOR: Duration = Duration::from_secs(600);

/// The least recently used first.
static KEPT: Mutex<VecDeque<(String, Arc<Patch>)>> = Mutex::new(VecDeque::new());

#[derive(Clone, Default)]
pub(super) struct Patch {
    /// Changes whenever the rest does.
    pub version: String,
    pub bytes: Vec<u8>,
    /// New files that are not in it yet.
    pub later: Vec<Vec<u8>>,
    pub size: super::DiffSize,
    pub branch: Option<String>,
    pub base: String,
}

impl Patch {
    /// `key` says which review it is of.
    pub fn keep(self, key: String) {
        let patch = Arc::new(self);
        let (mut kept, expiring) = (KEPT.lock(), Arc::downgrade(&patch));
        kept.retain(|(other, _)| *other != key);
        kept.push_back((key, patch));
        while kept.len() > 1 && kept.iter().map(|(_, patch)| patch.bytes.len()).sum::<usize>() > LONGEST_DIFF
        {
            kept.pop_front();
        }
        tokio::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            KEPT.lock().retain(|(_, patch)| Arc::as_ptr(patch) != expiring.as_ptr());
        });
    }

    pub fn take(key: &str, version: &str) -> Option<Self> {
        let mut kept = KEPT.lock();
        let place = kept.iter().position(|(other, patch)| other == key && patch.version == version)?;
        kept.remove(place).map(|(_, patch)| Arc::unwrap_or_clone(patch))
    }
}

/// Adds the page of `patch` at `cursor`. `version` must change whenever the patch does.
pub fn add_page(
    review: &mut Review,
    patch: &[u8],
    version: &str,
    cursor: Option<&str>,
    weight: usize,
) -> Result<()> {
    let (of, offset) = cursor.map_or(Ok((version, 0)), read_cursor)?;
    if of != version {
        refuse!(
            Conflict,
            "The files, the base or the path changed since that page. Start again without a cursor."
        );
    }
    if cursor.is_none() {
        review.version = Some(version.into());
        if patch.len() > PAGES_WITHOUT_A_LIST * weight {
            list_files(review, patch, weight.saturating_sub(budget::weight_of_json(review)) * 2 / 3);
        }
    }
    let rest = patch.get(offset..patch.len().min(offset + weight)).unwrap_or_default();
    let shown = add_diff(review, rest, weight);
    review.cursor = (shown < rest.len()).then(|| format!("{version}:{}", offset + shown));
    Ok(())
}

/// Gives the version and the offset.
pub(super) fn read_cursor(cursor: &str) -> Result<(&str, usize)> {
    let parsed = cursor.split_once(':').and_then(|(of, offset)| Some((of, offset.parse().ok()?)));
    parsed.filter(|(_, offset)| *offset < 8 * LONGEST_DIFF).ok_or_else(|| {
        Code::InvalidArgument.because("That cursor is not from git_review. Leave it out to start again.")
    })
}

/// Fills the rest of the page with the start of `patch`, and returns how many bytes that took.
fn add_diff(review: &mut Review, patch: &[u8], weight: usize) -> usize {
    let room = weight.saturating_sub(budget::weight_of_json(review));
    // One character for each byte that is not UTF-8, so that lengths stay the same.
    let marked = |chunk: std::str::Utf8Chunk| [chunk.valid(), &"?".repeat(chunk.invalid().len())].concat();
    let text: String = patch.utf8_chunks().map(marked).collect();
    let mut shown = budget::head(&text, room);
    if shown.len() < text.len() {
        shown = shown.rfind('\n').map_or(shown, |end| &shown[..=end]);
    }
    if shown.as_bytes() != &patch[..shown.len()] {
        review.caveats.push("A file here is not UTF-8. Its other bytes are shown as `?`.".to_owned());
    }
    review.diff = shown.to_owned();
    shown.len()
}

fn list_files(review: &mut Review, patch: &[u8], weight: usize) {
    let patch = String::from_utf8_lossy(patch);
    let files = diff::parse(&patch);
    let sizes = files.iter().map(|file| (file.name.to_string(), file.count("added"), file.count("removed")));
    review.files = Vec::from_iter(sizes);
    review.files.truncate(budget::count_within(&review.files, weight));
}
