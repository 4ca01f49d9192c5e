//! `connection_diagnostics`, which only wants to know that the daemon answers.

use longarm_protocol::{
    Result,
    tools::{ConnectionDiagnostics, Nothing},
};

use super::{AnswerQuery, Query};

impl AnswerQuery for ConnectionDiagnostics {
    async fn answer(self, _: &mut Query<'_>) -> Result<Nothing> {
        Ok(Nothing {})
    }
}
