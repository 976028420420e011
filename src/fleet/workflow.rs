//! The workflow around one job. It exists because not every server runs activities without one.

use std::time::Duration;

use temporalio_client::RetryPolicy;
use temporalio_common::protos::temporal::api::enums::v1::TimeoutType;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, WorkflowContext, WorkflowResult,
};

use super::host::Host;
use super::{Order, Report};

/// A host that is silent for this long is lost.
pub const SILENCE: Duration = Duration::from_secs(20);
/// A job that no host has taken for this long is offered anew. Only a live host can do that, so the coordinator can
/// tell a fleet that is busy from one that is gone.
const OFFER: Duration = Duration::from_secs(60);

#[workflow]
#[derive(Default)]
pub struct RunnerJob;

#[workflow_methods]
impl RunnerJob {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: Order) -> WorkflowResult<Report> {
        loop {
            let options = ActivityOptions::with_start_to_close_timeout(order.limit)
                .schedule_to_start_timeout(OFFER)
                .heartbeat_timeout(SILENCE)
                .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
                .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
                .build();
            return Ok(match ctx.execute_activity(Host::attempt, order.clone(), options).await {
                Ok(report) => report,
                Err(ActivityExecutionError::Cancelled(_)) => Report::Withdrawn,
                Err(error) => match timeout_of(&error) {
                    Some(TimeoutType::ScheduleToStart) => continue,
                    Some(TimeoutType::Heartbeat) => {
                        Report::Lost(format!("its host was silent for {} s", SILENCE.as_secs()))
                    }
                    _ => Report::Lost(error.to_string()),
                },
            });
        }
    }
}

fn timeout_of(error: &ActivityExecutionError) -> Option<TimeoutType> {
    let mut causes = std::iter::successors(error.failure(), |failure| failure.cause.as_deref());
    causes.find_map(|failure| match &failure.failure_info {
        Some(FailureInfo::TimeoutFailureInfo(timeout)) => Some(timeout.timeout_type()),
        _ => None,
    })
}
