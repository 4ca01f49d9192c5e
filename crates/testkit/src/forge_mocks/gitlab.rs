//! The part of GitLab's API that Longarm uses. The project is in a subgroup.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    Call, Project, Request, TIME,
    project::{PROJECT_ID, Unmerged},
    refusal,
};
use crate::git::git;

pub(super) fn answer(project: &mut Project, call: &Call) -> Option<Response> {
    let object = |value| Json::<Value>(value).into_response();
    let by_id = call.below(&format!("/api/v4/projects/{PROJECT_ID}"));
    Some(match by_id.or(call.below("/api/v4/projects/acme%2Ftools%2Fwidgets"))?[..] {
        ["GET"] => object(json!({ "id": PROJECT_ID, "default_branch": "main" })),
        ["GET", "merge_requests"] => {
            let is_wanted = |&it: &usize| call.query["source_branch"] == project.requests[it].branch;
            call.page(
                None,
                (0..project.requests.len()).rev().filter(is_wanted).map(|it| request(project, it)),
            )
        }
        ["POST", "merge_requests"] => {
            let [branch, base, title, body] =
                ["source_branch", "target_branch", "title", "description"].map(|field| call.text(field));
            match project.open(Request { branch, base, title, body, ..Request::default() }) {
                Some(index) => object(request(project, index)),
                None => refusal(409, "Another open merge request already exists for this source branch"),
            }
        }
        ["GET", "merge_requests", number] => object(request(project, project.index_of(number)?)),
        ["PUT", "merge_requests", number, "merge"] => {
            match project.merge(project.index_of(number)?, &call.body) {
                Ok(_) => object(request(project, project.index_of(number)?)),
                Err(Unmerged::HeadMoved) => refusal(409, "SHA does not match HEAD of source branch"),
                Err(Unmerged::Protected(_)) => refusal(405, "405 Method Not Allowed"),
            }
        }
        ["GET", "merge_requests", number, "notes"] => {
            let note = |by: &str, body: &str, position: Value| {
                json!({
                    "author": { "username": by }, "body": body, "created_at": TIME,
                    "system": position.is_null(), "position": position,
                })
            };
            let Request { comments, approved_by, .. } = &project.requests[project.index_of(number)?];
            let on_lines = comments
                .iter()
                .map(|it| note("reviewer", &it.text, json!({ "new_path": it.path, "new_line": it.line })));
            let approvals = approved_by.iter().map(|by| note(by, "approved this merge request", Value::Null));
            call.page(None, on_lines.chain(approvals).chain([note("owner", "added 1 commit", Value::Null)]))
        }
        ["GET", "repository", "commits", _, "merge_requests"] => {
            call.page(None, (0..project.requests.len()).map(|it| request(project, it)))
        }
        ["GET", "repository", "commits", commit] => {
            let parents = git(&project.repository, &format!("rev-parse {commit}^@"));
            object(json!({ "parent_ids": Vec::from_iter(parents.lines()) }))
        }
        ["GET", "pipelines"] => call.page(None, pipeline(project, &call.query["sha"], "branch")),
        ["GET", "pipelines", id, "jobs"] => {
            let commit = project.checks.get(id.parse::<usize>().ok()?).map_or("", |check| &check.commit);
            let jobs = project.checks_of(commit).map(|(id, check)| {
                json!({
                    "id": id, "name": check.name, "status": status(check.failed_log.is_some()),
                    "allow_failure": false, "web_url": format!("{}/-/jobs/{id}", project.url),
                })
            });
            call.page(None, jobs)
        }
        ["GET", "jobs", job, "trace"] => project.log_of(job)?.into_response(),
        _ => return None,
    })
}

/// Its id is that of its first job.
fn pipeline(project: &Project, commit: &str, reference: &str) -> Option<Value> {
    let has_failed = project.checks_of(commit).any(|(_, check)| check.failed_log.is_some());
    let (id, status) = match project.queued.iter().any(|queued| queued == commit) {
        true => (project.checks.len(), "created"),
        false => (project.checks_of(commit).next()?.0, status(has_failed)),
    };
    Some(json!({ "id": id, "project_id": PROJECT_ID, "sha": commit, "status": status, "ref": reference }))
}

fn status(has_failed: bool) -> &'static str {
    if has_failed { "failed" } else { "success" }
}

fn request(project: &Project, index: usize) -> Value {
    let (request, number) = (&project.requests[index], index + 1);
    let result = request.merged.as_ref().map(|(_, result)| result);
    let reference = format!("refs/merge-requests/{number}/merge");
    json!({
        "head_pipeline": request.trial_merge.as_ref().and_then(|commit| pipeline(project, commit, &reference)),
        "iid": number, "web_url": format!("{}/-/merge_requests/{number}", project.url), "title": request.title,
        "state": if result.is_some() { "merged" } else { "opened" }, "draft": false, "squash_on_merge": false,
        "detailed_merge_status": project.protection.as_ref().map_or("mergeable".into(), |it| it.replace(' ', "_")),
        "source_project_id": request.source_id(), "target_branch": request.base,
        "sha": project.head_of(request), "merge_commit_sha": result, "squash_commit_sha": null,
    })
}
