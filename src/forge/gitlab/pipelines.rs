//! GitLab's pipelines and commit statuses.

use serde::Deserialize;

use super::GitLab;
use crate::forge::Result;
use crate::forge::checks::{Check, CheckStatus, CiStatus};
use crate::ids::Oid;

#[derive(Deserialize)]
pub(super) struct Pipeline {
    id: u64,
    /// The pipeline of a fork's merge request may run in the fork.
    project_id: u64,
    sha: Oid,
    r#ref: String,
    status: String,
    web_url: String,
    yaml_errors: Option<String>,
}

/// A job, or the status of an outside CI.
#[derive(Deserialize)]
struct Status {
    id: u64,
    name: String,
    status: String,
    #[serde(default)]
    allow_failure: bool,
    description: Option<String>,
    target_url: Option<String>,
}

fn status_of(word: &str) -> CheckStatus {
    match word {
        "success" | "skipped" => CheckStatus::Passed,
        "failed" => CheckStatus::Failed,
        "canceled" => CheckStatus::Cancelled,
        _ => CheckStatus::Pending,
    }
}

impl GitLab {
    pub(super) fn statuses(&self, project: u64, commit: &Oid, query: &str) -> Result<Vec<Check>> {
        let statuses: Vec<Status> =
            self.api.list(&format!("projects/{project}/repository/commits/{commit}/statuses"), query)?;
        let check = |status: Status| Check {
            status: if status.allow_failure { CheckStatus::Passed } else { status_of(&status.status) },
            name: status.name,
            url: status.target_url.unwrap_or_default(),
            summary: status.description.unwrap_or_default(),
            log_path: Some(format!("projects/{project}/jobs/{}/trace", status.id)),
            ..Check::default()
        };
        Ok(statuses.into_iter().map(check).collect())
    }

    /// The checks of a merge request's latest pipeline. There are none while that is still the one of an earlier push.
    pub(super) fn pipeline_checks(&self, pipeline: &Pipeline, head: &Oid) -> Result<Vec<Check>> {
        if !self.tests_commit(pipeline, head)? {
            return Ok(Vec::new());
        }
        let mut checks = self.statuses(pipeline.project_id, &pipeline.sha, &format!("pipeline_id={}&", pipeline.id))?;
        let whole = Check {
            name: "pipeline".to_owned(),
            status: status_of(&pipeline.status),
            url: pipeline.web_url.clone(),
            summary: pipeline.yaml_errors.clone().unwrap_or_default(),
            ..Check::default()
        };
        // Jobs that wait for a person stay so when their pipeline has ended.
        checks.retain(|check| check.status != CheckStatus::Pending || whole.status == CheckStatus::Pending);
        // The pipeline itself counts where its jobs do not tell how it stands, as when its YAML is invalid.
        if CiStatus::of(&checks) != CiStatus::of(std::slice::from_ref(&whole)) {
            checks.push(whole);
        }
        Ok(checks)
    }

    /// A pipeline for merged results runs on a merge of the branch into its base.
    fn tests_commit(&self, pipeline: &Pipeline, head: &Oid) -> Result<bool> {
        #[derive(Deserialize)]
        struct Commit {
            parent_ids: Vec<Oid>,
        }
        let is_of_merge = pipeline.r#ref.starts_with("refs/merge-requests/") && !pipeline.r#ref.ends_with("/head");
        if pipeline.sha == *head || !is_of_merge {
            return Ok(pipeline.sha == *head);
        }
        let path = format!("projects/{}/repository/commits/{}", pipeline.project_id, pipeline.sha);
        Ok(self.api.get::<Commit>(&path)?.parent_ids.contains(head))
    }
}
