//! What a stack's events say about its latest operation.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::StackEvent;
use wherefore_model::ProviderError;

use super::Account;
use super::calls::{CallKind, unreadable_answer};

pub const NESTED_STACK: &str = "AWS::CloudFormation::Stack";
/// How far a failure is followed into nested stacks.
const DEEPEST_NESTING: usize = 8;

#[derive(Clone, Default)]
pub struct Operation {
    pub token: Option<String>,
    /// The stack's status after the newest event.
    pub status: String,
    /// The first thing that went wrong. An operation can succeed in spite of it, as when cleaning up fails.
    pub failure_reason: Option<String>,
    /// The logical ids that its rollback failed on.
    pub failed_resources: Vec<String>,
    /// What its clean-up could not delete, by logical id, with AWS's reason.
    pub left_behind: BTreeMap<String, String>,
    /// While it runs: each of its events, oldest first.
    pub steps: Vec<String>,
}

pub async fn latest_operation(account: &Account, stack_id: &str) -> Result<Operation, ProviderError> {
    let events = read_back_to(account, stack_id, starts_operation).await?;
    let stack_status = events.iter().rfind(|event| is_about_stack(event)).map_or("", status);
    let mut operation = Operation {
        // Later events may carry the token of a request to cancel.
        token: events[0].client_request_token.clone(),
        status: stack_status.into(),
        ..Operation::default()
    };
    if stack_status.ends_with("_IN_PROGRESS") {
        operation.steps =
            events.iter().map(|event| format!("{} {}", logical_id(event), status(event))).collect();
    }
    if let Some(event) = first_failure(&events) {
        operation.failure_reason = Some(failure_words(account, event).await);
    }
    if stack_status == "UPDATE_ROLLBACK_FAILED" {
        let blocking =
            Vec::from_iter(last_with_status(since(&events, "UPDATE_ROLLBACK_IN_PROGRESS"), "UPDATE_FAILED"));
        for event in &blocking {
            let words = format!("; its rollback failed at {}", failure_words(account, event).await);
            operation.failure_reason.get_or_insert_default().push_str(&words);
        }
        operation.failed_resources = blocking.into_iter().map(|event| logical_id(event).into()).collect();
    }
    if stack_status.ends_with("_COMPLETE") {
        operation.left_behind = left_behind(account, &events).await;
    }
    Ok(operation)
}

/// Also in the nested stacks that the operation updated, as far as they can be read.
async fn left_behind(account: &Account, events: &[StackEvent]) -> BTreeMap<String, String> {
    let mut left = BTreeMap::new();
    for event in last_with_status(since(events, "_CLEANUP_IN_PROGRESS"), "DELETE_FAILED") {
        let physical_id = event.physical_resource_id().unwrap_or_default();
        left.insert(logical_id(event).into(), format!("{physical_id}: {}", reason(event)));
    }
    for event in last_with_status(events, "UPDATE_COMPLETE") {
        let Some(nested) = nested_stack_id(event) else { continue };
        let inner = read_back_to(account, nested, starts_operation).await.unwrap_or_default();
        let inner = Box::pin(left_behind(account, &inner)).await.into_iter();
        left.extend(inner.map(|(id, why)| (format!("{}/{id}", logical_id(event)), why)));
    }
    left
}

fn nested_stack_id(event: &StackEvent) -> Option<&str> {
    let is_nested = event.resource_type() == Some(NESTED_STACK) && !is_about_stack(event);
    event.physical_resource_id().filter(|id| is_nested && id.starts_with("arn:"))
}

/// Oldest first, from the latest one that `is_first`. Never none.
async fn read_back_to(
    account: &Account,
    stack_id: &str,
    is_first: fn(&StackEvent) -> bool,
) -> Result<Vec<StackEvent>, ProviderError> {
    let newest_first = account.read("read the stack's events", |client| async move {
        let mut events = client
            .describe_stack_events()
            .stack_name(stack_id)
            .into_paginator()
            .stop_on_duplicate_token(false)
            .items()
            .send();
        let mut newest_first = Vec::new();
        while !newest_first.last().is_some_and(is_first)
            && let Some(event) = events.try_next().await?
        {
            newest_first.push(event);
        }
        Ok(newest_first)
    });
    let mut events = newest_first.await?;
    events.reverse();
    // Every stack has at least the event of its creation.
    if events.is_empty() { Err(unreadable_answer(CallKind::Read, "DescribeStackEvents")) } else { Ok(events) }
}

fn first_failure(events: &[StackEvent]) -> Option<&StackEvent> {
    let failures =
        || events.iter().filter(|event| !is_about_stack(event) && status(event).ends_with("_FAILED"));
    // One failure cancels the work on other resources, and their events may come first.
    let resource = failures().find(|event| !reason(event).ends_with(" cancelled"));
    let stack = events.iter().skip(1).find(|event| is_about_stack(event) && !reason(event).is_empty());
    resource.or(stack).or_else(|| failures().next())
}

/// A nested stack's failure only says that something in it failed. Its own events say what, and why.
async fn failure_words(account: &Account, event: &StackEvent) -> String {
    let (mut path, mut event) = (logical_id(event).to_owned(), event.clone());
    for _ in 0..DEEPEST_NESTING {
        let Some(nested) = nested_stack_id(&event) else { break };
        // One whose creation failed has been deleted since.
        let is_first: fn(&StackEvent) -> bool = match status(&event) {
            "CREATE_FAILED" => |event| starts_operation(event) && status(event) == "CREATE_IN_PROGRESS",
            _ => starts_operation,
        };
        let events = read_back_to(account, nested, is_first).await.unwrap_or_default();
        let Some(inner) = first_failure(&events).filter(|inner| !is_about_stack(inner)) else { break };
        path += &format!("/{}", logical_id(inner));
        event = inner.clone();
    }
    format!("{path} ({}): {}", event.resource_type().unwrap_or_default(), reason(&event))
}

/// The events after the stack last took a status that ends so.
fn since<'a>(events: &'a [StackEvent], ending: &str) -> &'a [StackEvent] {
    let start = events.iter().rposition(|event| is_about_stack(event) && status(event).ends_with(ending));
    start.map_or(&[], |start| &events[start..])
}

/// Each resource's last event, if it has this status. CloudFormation tries a deletion several times.
fn last_with_status<'a>(events: &'a [StackEvent], wanted: &'a str) -> impl Iterator<Item = &'a StackEvent> {
    let of_resources = events.iter().filter(|event| !is_about_stack(event));
    let last = BTreeMap::from_iter(of_resources.map(|event| (logical_id(event), event)));
    last.into_values().filter(move |event| status(event) == wanted && !reason(event).ends_with(" cancelled"))
}

fn logical_id(event: &StackEvent) -> &str {
    event.logical_resource_id().unwrap_or_default()
}

fn starts_operation(event: &StackEvent) -> bool {
    let verb = status(event).strip_suffix("_IN_PROGRESS");
    // A detailed status marks a step within an operation.
    is_about_stack(event)
        && matches!(verb, Some("CREATE" | "UPDATE" | "DELETE" | "IMPORT" | "REVIEW"))
        && event.detailed_status.is_none()
}

/// The type would not tell, since a nested stack has the same.
fn is_about_stack(event: &StackEvent) -> bool {
    event.physical_resource_id == event.stack_id
}

fn status(event: &StackEvent) -> &str {
    event.resource_status().map_or("", |status| status.as_str())
}

fn reason(event: &StackEvent) -> &str {
    event.resource_status_reason().unwrap_or_default()
}
