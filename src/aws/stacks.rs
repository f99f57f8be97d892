//! Reads stacks, and gives each the shape of an object.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{self, TemplateStage};
use aws_smithy_types::DateTime;
use jiff::Timestamp;
use serde_json::{Value, json};
use wherefore_kinds::stack::Phase;
use wherefore_model::{OUR_API_VERSION, ProviderError};

use super::calls::{CallKind, required, unreadable_answer};
use super::events::{self, Operation};
use super::live_nodegroup::LiveNodegroup;
use super::request::MASK;
use super::{Account, drift};

/// The stack with this name or id, as an object.
pub async fn describe(account: &Account, name: &str) -> Result<Option<Value>, ProviderError> {
    let Some(stack) = fetch(account, name).await? else { return Ok(None) };
    Ok(Some(stack.object(account, &Details::read(account, &stack).await?)))
}

pub(super) async fn fetch(account: &Account, name: &str) -> Result<Option<Stack>, ProviderError> {
    match account.read("read the stack", |client| client.describe_stacks().stack_name(name).send()).await {
        Ok(answer) => {
            let stack = answer.stacks.into_iter().flatten().next().ok_or_else(unreadable_stack)?;
            Ok(Some(Stack::checked(account, stack)?).filter(Stack::exists))
        }
        Err(error) if error.is_absence() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Every stack in the region that has not been deleted. A listing does not say whether a stack is protected from termination.
pub(super) async fn fetch_all(account: &Account) -> Result<Vec<Stack>, ProviderError> {
    let pages = account.read("list stacks", |client| {
        client.describe_stacks().into_paginator().stop_on_duplicate_token(false).send().try_collect()
    });
    let mut stacks = Vec::new();
    for page in pages.await? {
        for stack in page.stacks.ok_or_else(unreadable_stack)? {
            stacks.push(Stack::checked(account, stack)?);
        }
    }
    stacks.retain(Stack::exists);
    Ok(stacks)
}

fn unreadable_stack() -> ProviderError {
    unreadable_answer(CallKind::Read, "DescribeStacks")
}

/// What one DescribeStacks call says.
#[derive(Clone)]
pub(super) struct Stack(types::Stack);

impl Stack {
    fn checked(account: &Account, stack: types::Stack) -> Result<Self, ProviderError> {
        account.own_stack_id(stack.stack_id.clone(), CallKind::Read, "DescribeStacks")?;
        let stack = Self(stack);
        // The SDK puts a sentence in the place of a missing status.
        let is_whole =
            !stack.name().is_empty() && !stack.status().is_empty() && !stack.status().contains(' ');
        if is_whole { Ok(stack) } else { Err(unreadable_stack()) }
    }

    fn exists(&self) -> bool {
        self.status() != "DELETE_COMPLETE"
    }

    pub fn name(&self) -> &str {
        self.0.stack_name().unwrap_or_default()
    }

    pub fn id(&self) -> &str {
        self.0.stack_id().unwrap_or_default()
    }

    pub fn status(&self) -> &str {
        self.0.stack_status().map_or("", |status| status.as_str())
    }

    pub fn phase(&self) -> Phase {
        Phase::of(self.status())
    }

    pub fn is_in_progress(&self) -> bool {
        matches!(self.phase(), Phase::Busy | Phase::Deleting)
    }

    pub fn is_protected(&self) -> bool {
        self.0.enable_termination_protection == Some(true)
    }

    pub fn created(&self) -> Option<Timestamp> {
        time(self.0.creation_time)
    }

    /// When its latest operation began.
    pub fn changed(&self) -> Option<Timestamp> {
        [self.0.creation_time, self.0.last_updated_time, self.0.deletion_time]
            .into_iter()
            .filter_map(time)
            .max()
    }

    /// Whether no operation began or moved on between the two readings.
    pub fn is_same_revision(&self, other: &Self) -> bool {
        (self.id(), self.status(), self.changed()) == (other.id(), other.status(), other.changed())
    }

    /// The time and result of the latest drift detection, by anyone, unless the stack has changed since.
    pub fn drift_check(&self) -> Option<(Timestamp, &str)> {
        let drift = self.0.drift_information()?;
        let checked = time(drift.last_check_timestamp).filter(|&checked| Some(checked) >= self.changed())?;
        Some((checked, drift.stack_drift_status()?.as_str()))
    }

    pub fn tags(&self) -> BTreeMap<String, String> {
        pairs(self.0.tags().iter().map(|tag| (tag.key(), tag.value())))
    }

    pub fn parameters(&self) -> BTreeMap<String, String> {
        pairs(self.0.parameters().iter().map(|given| (given.parameter_key(), given.parameter_value())))
    }

    pub fn resolved_parameters(&self) -> BTreeMap<String, String> {
        resolved_values(self.0.parameters())
    }

    /// The service role that CloudFormation acts as.
    pub fn role_arn(&self) -> Option<&str> {
        self.0.role_arn().filter(|arn| !arn.is_empty())
    }

    pub fn outputs(&self) -> BTreeMap<String, String> {
        pairs(self.0.outputs().iter().map(|output| (output.output_key(), output.output_value())))
    }

    pub fn object(&self, account: &Account, details: &Details) -> Value {
        let mut capabilities: Vec<_> = self.0.capabilities().iter().map(|name| name.as_str()).collect();
        capabilities.sort_unstable();
        let has_failed = self.status().contains("ROLLBACK") || self.status().ends_with("_FAILED");
        let deletion = (self.phase() == Phase::Deleting).then(|| self.changed().unwrap_or_default());
        without_empty_fields(json!({
            "apiVersion": OUR_API_VERSION,
            "kind": "Stack",
            "metadata": {"name": self.name(), "uid": self.id(), "deletionTimestamp": deletion},
            "spec": {
                "region": account.region(),
                "template": details.template,
                "parameters": self.parameters(),
                "tags": self.tags(),
                "capabilities": capabilities,
            },
            "status": {
                "phase": self.status(),
                "updated": self.changed(),
                "roleARN": self.role_arn(),
                "resolvedParameters": self.resolved_parameters(),
                "outputs": self.outputs(),
                "exports": pairs(self.0.outputs().iter().map(|output| (output.export_name(), output.output_value()))),
                "terminationProtection": self.is_protected(),
                "token": details.operation.token,
                "failure": if has_failed { details.operation.failure_reason.as_ref() } else { None },
                "failedResources": details.operation.failed_resources,
                "leftBehind": details.operation.left_behind,
                "drift": details.drift,
                "nodegroup": details.nodegroup.status,
            },
        }))
    }
}

/// What parameters of the SSM types stand for. Never that of a NoEcho one.
pub(super) fn resolved_values(parameters: &[types::Parameter]) -> BTreeMap<String, String> {
    let shown = parameters
        .iter()
        .filter(|given| given.resolved_value.is_some() && given.parameter_value() != Some(MASK));
    pairs(shown.map(|given| (given.parameter_key(), given.resolved_value())))
}

/// What takes further calls to learn.
#[derive(Clone)]
pub(super) struct Details {
    pub template: Value,
    pub operation: Operation,
    pub drift: Option<Value>,
    pub nodegroup: LiveNodegroup,
}

impl Details {
    pub async fn read(account: &Account, stack: &Stack) -> Result<Self, ProviderError> {
        let operation = events::latest_operation(account, stack.id()).await?;
        Self::read_after(account, stack, operation).await
    }

    pub async fn read_after(
        account: &Account,
        stack: &Stack,
        operation: Operation,
    ) -> Result<Self, ProviderError> {
        let template = template(account, stack).await?;
        let nodegroup = LiveNodegroup::default().read_again(account, &stack.tags(), &template).await?;
        Ok(Self { template, operation, nodegroup, drift: drift::on_record(account, stack).await? })
    }
}

pub(super) async fn template(account: &Account, stack: &Stack) -> Result<Value, ProviderError> {
    if stack.phase() == Phase::Empty {
        return Ok(Value::Null);
    }
    let answer = account.read("read the stack's template", |client| {
        client.get_template().stack_name(stack.id()).template_stage(TemplateStage::Original).send()
    });
    let body = required(answer.await?.template_body, CallKind::Read, "GetTemplate")?;
    // One that only AWS can parse stays text, so that its stack can still be updated and deleted.
    Ok(wherefore_manifest::template::parse(&body).unwrap_or(Value::String(body)))
}

/// Drops the nulls, empty maps and empty lists directly under `metadata`, `spec` and `status`.
pub(super) fn without_empty_fields(mut object: Value) -> Value {
    for section in ["metadata", "spec", "status"] {
        if let Some(Value::Object(fields)) = object.get_mut(section) {
            fields.retain(|_, value| ![Value::Null, json!({}), json!([])].contains(value));
        }
    }
    object
}

fn pairs<'a>(pairs: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>) -> BTreeMap<String, String> {
    pairs.filter_map(|(key, value)| Some((key?.into(), value.unwrap_or_default().into()))).collect()
}

fn time(time: Option<DateTime>) -> Option<Timestamp> {
    Timestamp::from_nanosecond(time?.as_nanos()).ok()
}
