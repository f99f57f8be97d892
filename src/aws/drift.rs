//! CloudFormation's drift detection, as the value of `status.drift`.

use aws_sdk_cloudformation::types::{
    PropertyDifference, StackDriftDetectionStatus, StackResourceDrift, StackResourceDriftStatus,
};
use serde_json::{Value, json};
use wherefore_kinds::eksctl::nodegroup::NODEGROUP_TYPE;
use wherefore_model::ProviderError;

use super::Account;
use super::calls::{CallKind, required};
use super::operation::Backoff;
use super::stacks::Stack;

/// Runs a detection to its end.
pub async fn detect(account: &Account, stack_id: &str) -> Result<Value, ProviderError> {
    let started =
        account.write("detect drift", |client| client.detect_stack_drift().stack_name(stack_id).send());
    let id = required(started.await?.stack_drift_detection_id, CallKind::Write, "DetectStackDrift")?;
    let (patient, mut delay) = (account.through_outages(), Backoff::default());
    let progress = loop {
        delay.wait().await;
        let progress = patient.read("detect drift", |client| {
            client.describe_stack_drift_detection_status().stack_drift_detection_id(&id).send()
        });
        let progress = progress.await?;
        if progress.detection_status != Some(StackDriftDetectionStatus::DetectionInProgress) {
            break progress;
        }
    };
    let is_complete = progress.detection_status == Some(StackDriftDetectionStatus::DetectionComplete);
    // What a failed detection found is true, but what it did not find may be there.
    let state = match progress.stack_drift_status() {
        Some(state) if is_complete => state.as_str(),
        _ => "UNKNOWN",
    };
    Ok(summary(state, &drifted_resources(account, stack_id, state).await?))
}

/// What AWS remembers of the latest detection, so that a restart forgets nothing.
pub async fn on_record(account: &Account, stack: &Stack) -> Result<Option<Value>, ProviderError> {
    let Some((_, state)) = stack.drift_check() else { return Ok(None) };
    let resources = match drifted_resources(account, stack.id(), state).await {
        // Somebody else's detection must not make the stack unreadable to one who may not see the results.
        Err(error) if error.is_forbidden() => Vec::new(),
        resources => resources?,
    };
    Ok(Some(summary(state, &resources)))
}

/// The values are keyed by their paths, so that one under a credential's name is masked like any other.
fn summary(state: &str, drifts: &[StackResourceDrift]) -> Value {
    let mut summary =
        json!({"state": if state == "DRIFTED" && !drifts.is_empty() { "IN_SYNC" } else { state }});
    for drift in drifts {
        let Some((logical_id, how)) = drift.logical_resource_id().zip(drift.stack_resource_drift_status())
        else {
            continue;
        };
        let all = drift.property_differences();
        // The size is an autoscaler's, and each poll reads the limits.
        let is_drift = |difference: &&PropertyDifference| {
            drift.resource_type() != Some(NODEGROUP_TYPE)
                || !difference.property_path().is_some_and(|path| path.starts_with("/ScalingConfig/"))
        };
        if !all.is_empty() && !all.iter().any(|difference| is_drift(&difference)) {
            continue;
        }
        (summary["state"], summary["resources"][logical_id]) = ("DRIFTED".into(), how.as_str().into());
        if let Some(physical_id) = drift.physical_resource_id() {
            summary["physicalIds"][logical_id] = physical_id.into();
        }
        for difference in all.iter().filter(is_drift) {
            let path = difference.property_path().unwrap_or_default();
            summary["expected"][logical_id][path] = difference.expected_value().into();
            summary["actual"][logical_id][path] = difference.actual_value().into();
        }
    }
    summary
}

async fn drifted_resources(
    account: &Account,
    stack_id: &str,
    state: &str,
) -> Result<Vec<StackResourceDrift>, ProviderError> {
    if matches!(state, "IN_SYNC" | "NOT_CHECKED") {
        return Ok(Vec::new());
    }
    let pages = account.read("read the stack's drift", |client| {
        let request = (client.describe_stack_resource_drifts().stack_name(stack_id))
            .stack_resource_drift_status_filters(StackResourceDriftStatus::Modified)
            .stack_resource_drift_status_filters(StackResourceDriftStatus::Deleted);
        request.into_paginator().stop_on_duplicate_token(false).send().try_collect()
    });
    Ok(pages.await?.into_iter().flat_map(|page| page.stack_resource_drifts.unwrap_or_default()).collect())
}
