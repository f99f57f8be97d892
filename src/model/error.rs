//! The one error type that reaches users: a class, a message and what to do next.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// Bad usage or input. Nothing was recorded.
    Input,
    /// The request was sound, but could not be carried out.
    Failed,
    /// Another command holds the state folder. Try again.
    Busy,
}

/// What a program can tell a refusal by, beyond its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorReason {
    /// The history has no such resource, set, kind, event or hash.
    NotFound,
    /// The name fits several resources. The hints list them.
    Ambiguous,
    /// Something that a saved plan showed has changed since.
    Stale,
    /// Over HTTPS: the caller has no valid token or session.
    Unauthorized,
    /// The caller, or the set's service account, may not do this.
    Forbidden,
    /// Over HTTPS: the caller has too many requests under way.
    TooManyRequests,
    /// The set is gated. Such a change becomes a proposal, unless the rule came while it was on its way.
    NeedsApproval,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    pub class: Class,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<ErrorReason>,
    pub message: String,
    pub hints: Vec<String>,
    /// If a prune was refused for its size, all that it would have deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub would_prune: Vec<String>,
    /// If a saved plan is stale, how the plan of now differs from it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<String>,
}

impl Error {
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        let (reason, hints, would_prune, differences) = Default::default();
        Self { class, reason, message: message.into(), hints, would_prune, differences }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Class::Input, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Class::Failed, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::input(message).because(ErrorReason::NotFound)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::failed(format!("forbidden: {message}")).because(ErrorReason::Forbidden)
    }

    pub fn because(self, reason: ErrorReason) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Puts a place, such as `file:line`, before the message.
    pub fn at(mut self, place: impl Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub trait Context<T> {
    /// Turns any error into a failure that says what could not be done.
    fn cannot(self, task: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn cannot(self, task: impl Display) -> Result<T> {
        self.map_err(|cause| Error::failed(format!("cannot {task}: {cause}")))
    }
}
