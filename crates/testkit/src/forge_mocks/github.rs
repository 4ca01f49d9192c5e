//! The part of GitHub Enterprise's REST API that Longarm uses. The repository allows only squashing.

use axum::{
    Json,
    response::{IntoResponse, Redirect, Response},
};
use serde_json::{Value, json};

use super::{
    Call, Project, Request, TIME,
    project::{PROJECT_ID, Unmerged},
    refusal,
};

const ROOT: &str = "/api/v3/repos/acme/widgets";

pub(super) fn answer(project: &mut Project, call: &Call) -> Option<Response> {
    let object = |value| Json::<Value>(value).into_response();
    Some(match call.below(ROOT)?[..] {
        ["GET"] => object(json!({
            "id": PROJECT_ID, "full_name": "acme/widgets", "owner": { "login": "acme" }, "default_branch": "main",
            "allow_merge_commit": false, "allow_squash_merge": true, "allow_rebase_merge": false,
        })),
        ["GET", "pulls"] => {
            let is_wanted =
                |&it: &usize| call.query["head"] == format!("acme:{}", project.requests[it].branch);
            call.page(None, (0..project.requests.len()).rev().filter(is_wanted).map(|it| pull(project, it)))
        }
        ["POST", "pulls"] => {
            let [branch, base, title, body] = ["head", "base", "title", "body"].map(|field| call.text(field));
            match project.open(Request { branch, base, title, body, ..Request::default() }) {
                Some(index) => object(pull(project, index)),
                None => refusal(422, "A pull request already exists."),
            }
        }
        ["GET", "pulls", number] => object(pull(project, project.index_of(number)?)),
        ["PUT", "pulls", number, "merge"] => match project.merge(project.index_of(number)?, &call.body) {
            Ok(commit) => object(json!({ "merged": true, "sha": commit })),
            Err(Unmerged::HeadMoved) => {
                refusal(409, "Head branch was modified. Review and try the merge again.")
            }
            Err(Unmerged::Protected(reason)) => refusal(405, &reason),
        },
        ["GET", "pulls", number, "reviews"] => {
            let review = |by| json!({ "user": { "login": by }, "state": "APPROVED", "body": "", "submitted_at": TIME });
            call.page(None, project.requests[project.index_of(number)?].approved_by.iter().map(review))
        }
        ["GET", "pulls", number, "comments"] => {
            let comments = project.requests[project.index_of(number)?].comments.iter().map(|it| {
                json!({
                    "user": { "login": "reviewer" }, "body": it.text, "created_at": TIME,
                    "path": it.path, "line": it.line, "position": 1,
                })
            });
            call.page(None, comments)
        }
        ["GET", "issues", _, "comments"] => call.page(None, []),
        ["GET", "commits", _, "status"] => object(json!({ "state": "pending", "statuses": [] })),
        ["GET", "commits", commit, "check-runs"] => {
            let runs = project.checks_of(commit).map(|(id, check)| {
                json!({
                    "id": id, "name": check.name, "status": "completed", "html_url": format!("{}/runs/{id}", project.url),
                    "conclusion": if check.failed_log.is_some() { "failure" } else { "success" },
                    "output": { "title": null }, "app": { "slug": "github-actions" }, "check_suite": { "id": 1 },
                })
            });
            call.page(Some("check_runs"), runs)
        }
        ["GET", "actions", "runs"] => {
            let queued =
                json!({ "id": 2, "name": "CI", "status": "queued", "conclusion": null, "check_suite_id": 2 });
            call.page(
                Some("workflow_runs"),
                project.queued.contains(&call.query["head_sha"]).then_some(queued),
            )
        }
        ["GET", "actions", "jobs", job, "logs"] => {
            Redirect::temporary(&format!("{ROOT}/stored/{job}")).into_response()
        }
        ["GET", "stored", job] => {
            String::from_iter(project.log_of(job)?.lines().map(|line| format!("{TIME} {line}\n")))
                .into_response()
        }
        _ => return None,
    })
}

fn pull(project: &Project, index: usize) -> Value {
    let (request, number) = (&project.requests[index], index + 1);
    let result = request.merged.as_ref().map(|(_, result)| result);
    json!({
        "number": number, "html_url": format!("{}/pull/{number}", project.url), "title": request.title,
        "state": if result.is_some() { "closed" } else { "open" }, "draft": false, "mergeable": true,
        "merged_at": result.map(|_| TIME), "merge_commit_sha": result,
        "head": { "ref": request.branch, "sha": project.head_of(request), "repo": { "id": request.source_id() } },
        "base": { "ref": request.base, "sha": "", "repo": { "id": PROJECT_ID } },
    })
}
