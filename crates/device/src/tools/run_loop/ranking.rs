//! Which of the attempts that passed is the best.

use longarm_machine::git::ReviewQuery;
use longarm_protocol::Result;

use super::{Loop, prompts, race::Entry, review, rounds::quoted};

/// Its index. The reviewer chooses, or else it is the one that took the fewest rounds and then changed the least.
pub(super) async fn best(entries: &[Entry<'_>]) -> Result<Option<usize>> {
    let mut passed = Vec::from_iter(entries.iter().enumerate().filter(|(_, entry)| entry.commit.is_some()));
    // Passing a check that already passed is not doing the job.
    if passed.iter().any(|(_, entry)| entry.work.has_committed()) {
        passed.retain(|(_, entry)| entry.work.has_committed());
    }
    passed.sort_by_key(|(_, Entry { work, .. })| {
        (work.round, work.output.get().size.map(|size| size.insertions + size.deletions))
    });
    let works = Vec::from_iter(passed.iter().map(|(_, entry)| &entry.work));
    let chosen = match works[..] {
        // A reviewer that fails here has approved each of them.
        [first, _, ..] if first.has_committed() => {
            ask_reviewer(first, &works).await.or_else(|_| first.job.check_stop().map(|()| None))?
        }
        _ => None,
    };
    Ok(passed.get(chosen.unwrap_or(0)).map(|(index, _)| *index))
}

async fn ask_reviewer(first: &Loop<'_>, works: &[&Loop<'_>]) -> Result<Option<usize>> {
    let Some(reviewer) = first.reviewer else { return Ok(None) };
    first.job.show_phase("The reviewer compares the attempts".to_owned());
    let mut changes = Vec::new();
    for work in works {
        let wanted = ReviewQuery {
            base: Some(&work.start),
            weight: Some(review::DIFF_WEIGHT / works.len()),
            ..Default::default()
        };
        changes.push(work.checkout().await?.repository().review(wanted).await?);
    }
    let answer = first.ask(reviewer, &prompts::comparison(&first.brief.arguments.goal, &changes)).await?;
    first.job.say(&format!("The reviewer compared those that passed:\n{}\n", quoted(&answer))).await;
    Ok(review::choice(&answer).filter(|&index| index < works.len()))
}
