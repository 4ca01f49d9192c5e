//! `git_review`.

use std::sync::Arc;

use longarm_machine::git::ReviewQuery;
use longarm_protocol::{
    Access, Result,
    tools::{GitReview, Page, Review},
};

use super::{AnswerQuery, Query, undo};
use crate::git;

impl AnswerQuery for GitReview {
    async fn answer(self, query: &mut Query<'_>) -> Result<Page<Review>> {
        let review = match self.task_id {
            Some(task) => undo::review(query, task, self).await?,
            None => {
                let opened = Arc::new(
                    git::open(&query.services.device, query.workspace()?, Access::Read, query.has_shell)
                        .await?,
                );
                let (base, path, cursor) =
                    (self.base.as_deref(), self.path.as_deref(), self.cursor.as_deref());
                let wanted = ReviewQuery { base, path, cursor, weight: None };
                match path {
                    Some(_) => Box::pin(opened.repository.review(wanted)).await?,
                    None => {
                        Box::pin(opened.repository.review_with(wanted, git::news_of_request(&opened))).await?
                    }
                }
            }
        };
        Ok(Page { more: review.cursor.is_some(), content: review })
    }
}
