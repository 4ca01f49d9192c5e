//! The status that a job's work ends in.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use longarm_protocol::{Code, Error, Result, Status};

use super::{Job, Stop};

impl Job {
    /// Does `work`, and reports as it goes. The caller reports the end that this gives.
    pub async fn perform(&self, work: impl Future<Output = Result<()>>) -> (Status, Option<Error>) {
        let outcome = async {
            self.check_stop().inspect_err(|_| self.mark_unstarted())?;
            work.await
        };
        let outcome = tokio::select! {
            biased;
            outcome = AssertUnwindSafe(outcome).catch_unwind() => outcome,
            never = self.report_as_it_goes() => match never {},
        };
        let unknown = |cause: &str| {
            (
                Status::Interrupted,
                Some(Code::Unavailable.because(format!("{cause} It will not be run again."))),
            )
        };
        match (outcome, self.stop_reason()) {
            (Ok(Ok(())), _) => (Status::Completed, None),
            (Ok(Err(_)), Some(Stop::Cancelled)) => (Status::Cancelled, None),
            (Ok(Err(_)), Some(Stop::Shutdown)) => {
                unknown("The computer's daemon was stopped during this task.")
            }
            (Ok(Err(error)), _) => (Status::Failed, Some(error)),
            (Err(_), _) => {
                unknown("The computer's daemon hit a fault during this task; its log has the details.")
            }
        }
    }
}
