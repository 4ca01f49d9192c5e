//! Keeps a faulty device from storing what readers of the ledger do not expect.

use longarm_protocol::{ArtifactContent, Fields, Report, Status, budget};
use serde_json::value::to_raw_value;

use super::Tasks;
use crate::artifacts;

/// The device keeps the limit on output. This much over it is allowed for the note that marks the gap.
const OUTPUT_SLACK: usize = 4096;

/// Several times the most that a daemon asks a person to read.
const MAX_APPROVAL_WEIGHT: usize = 2 << 20;

/// Many times what a result can show. Lists read each task's details whole.
const MAX_DETAILS_BYTES: usize = 1 << 20;

impl Tasks {
    /// Gives the images that the report's details held.
    pub(crate) fn confine(&self, report: &mut Report) -> Vec<ArtifactContent> {
        let max_output = (self.limits.for_devices.output_bytes + OUTPUT_SLACK) as i64;
        report.position = report.position.clamp(0, max_output);
        let room = Report::MAX_OUTPUT.min((max_output - report.position) as usize);
        report.output.truncate(report.output.floor_char_boundary(room));
        report.approval.take_if(|approval| budget::weight_of_json(approval) > MAX_APPROVAL_WEIGHT);
        if let Some(error) = &mut report.error {
            error.message = budget::brief(&error.message, budget::RESULT);
        }
        if !report.status.is_final() {
            report.status = Status::Running;
        }
        let mut images = Vec::new();
        match report.details.as_ref().map(|details| serde_json::from_str::<Fields>(details.get())) {
            Some(Ok(mut fields)) if fields.contains_key(artifacts::INLINE_FIELD) => {
                images = artifacts::take_inline(&mut fields);
                report.details = to_raw_value(&fields).ok();
            }
            Some(Err(_)) => report.details = None,
            _ => {}
        }
        report.details.take_if(|details| details.get().len() > MAX_DETAILS_BYTES);
        images
    }
}
