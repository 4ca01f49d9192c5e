//! Folds a commit's checks into one state and a short list.

use longarm_protocol::{
    budget,
    tools::{CheckRun, CheckState, Checks},
};

const WEIGHT: usize = 5000;
pub const LOG_WEIGHT: usize = 3000;

pub struct Run {
    pub shown: CheckRun,
    /// Where the API has its log.
    pub log: Option<String>,
}

impl Run {
    pub fn new(name: &str, state: CheckState, url: Option<String>, description: Option<&str>) -> Self {
        let shown = CheckRun {
            name: budget::brief(name, 200),
            state,
            // Part of an address is of no use.
            url: url.filter(|url| (1..=400).contains(&url.len())),
            description: description.filter(|text| !text.is_empty()).map(|text| budget::brief(text, 300)),
        };
        Self { shown, log: None }
    }
}

/// A workflow's or pipeline's jobs, and the whole too if it waits or has failed while none of them says so.
pub fn with_whole(mut jobs: Vec<Run>, whole: Run) -> Vec<Run> {
    let state = whole.shown.state;
    let is_untold = jobs.iter().all(|job| job.shown.state != state);
    jobs.extend((is_untold && matches!(state, CheckState::Failed | CheckState::Pending)).then_some(whole));
    jobs
}

pub fn fold(runs: Vec<Run>, failed_log: Option<String>) -> Checks {
    let mut runs: Vec<_> = runs.into_iter().map(|run| run.shown).collect();
    runs.sort_by_key(|run| run.state);
    let state = runs.first().map(|run| run.state).filter(|&state| state != CheckState::Skipped);
    let room = WEIGHT.saturating_sub(failed_log.as_deref().map_or(0, budget::weight));
    let left_out = runs.split_off(budget::count_within(&runs, room)).len();
    Checks {
        state: state.unwrap_or_default(),
        runs,
        runs_left_out: (left_out > 0).then_some(left_out),
        failed_log,
    }
}

#[cfg(test)]
mod tests {
    use CheckState::{Failed, Passed, Pending, Skipped};

    use super::*;

    fn runs(states: &[CheckState]) -> Vec<Run> {
        states.iter().map(|&state| Run::new("job", state, None, None)).collect()
    }

    #[test]
    fn the_worst_state_counts_and_nothing_run_is_not_passed() {
        for (states, whole) in [
            (&[][..], CheckState::None),
            (&[Skipped, Skipped], CheckState::None),
            (&[Skipped, Passed], Passed),
            (&[Passed, Pending], Pending),
            (&[Passed, Pending, Failed], Failed),
        ] {
            assert_eq!(fold(runs(states), None).state, whole, "{states:?}");
        }
    }

    #[test]
    fn a_workflow_is_listed_only_for_what_its_jobs_do_not_tell() {
        let listed = |jobs: &[_], whole| with_whole(runs(jobs), Run::new("all", whole, None, None)).len();
        assert_eq!([listed(&[], Pending), listed(&[Passed], Pending), listed(&[Passed], Failed)], [1, 2, 2]);
        assert_eq!([listed(&[Failed], Failed), listed(&[Skipped], Passed)], [1, 1]);
    }

    #[test]
    fn many_runs_are_cut_but_not_the_failed_one() {
        let checks = fold(runs(&[&[Passed; 500][..], &[Failed]].concat()), Some("x".repeat(LOG_WEIGHT / 2)));
        assert_eq!(checks.runs[0].state, Failed);
        assert_eq!(checks.runs.len() + checks.runs_left_out.unwrap(), 501);
        assert!(budget::weight_of_json(&checks) < WEIGHT + 200);
    }
}
