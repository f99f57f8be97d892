//! Who ran a command.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::proposals::Approval;
use crate::{Document, Person};

/// An event's body has only the uid. The names are in its document, where they can be erased.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Actor {
    /// Absent for a caller who signed in over HTTPS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// The name of that uid on the machine.
    pub name: Option<String>,
    #[serde(flatten)]
    pub caller: Caller,
    /// Of a caller who signed in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Set if the command was a proposal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    #[serde(skip)]
    pub grant: Option<Grant>,
}

/// What the cluster has allowed a caller who signed in to change. The engine refuses a command that reaches further.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub set: String,
    pub may_configure: bool,
}

/// What a client says of itself. Over HTTPS, `user` is what the sign-in has proven.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    /// The name by which the cluster knows the caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The role in AWS of which that is a session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// From `--actor`. Nothing has checked it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claimed: Option<String>,
}

impl Actor {
    pub const fn local(uid: u32, name: Option<String>) -> Self {
        let caller = Caller { user: None, role: None, claimed: None };
        Self { uid: Some(uid), name, caller, groups: Vec::new(), approval: None, grant: None }
    }

    pub fn signed_in(caller: Caller, groups: Vec<String>, grant: Grant) -> Self {
        Self { uid: None, name: None, caller, groups, approval: None, grant: Some(grant) }
    }

    pub fn is_remote(&self) -> bool {
        self.uid.is_none()
    }

    /// What goes into an event's body, and its document.
    pub fn split(self) -> (Self, Option<Document>) {
        let nameless = Self { uid: self.uid, ..Self::local(0, None) };
        let names = (self != nameless).then(|| Document::new(&serde_json::json!(self)));
        (nameless, names)
    }

    pub fn answers_to(&self, name: &str) -> bool {
        let Caller { user, role, claimed } = &self.caller;
        self.uid.is_some_and(|uid| name.parse() == Ok(uid))
            || [&self.name, user, role, claimed].iter().any(|own| own.as_deref() == Some(name))
            || self.approval.as_ref().is_some_and(|approval| approval.by == name)
    }

    /// By the best name that was not merely claimed.
    pub fn person(&self) -> Person {
        let user = self.caller.user.clone().or(self.name.clone());
        Person {
            user: user
                .unwrap_or_else(|| self.uid.map_or("a signed-in user".into(), |uid| format!("uid {uid}"))),
            role: self.caller.role.clone(),
            tool: Some(crate::ownership::MANAGER.into()),
            ..Person::default()
        }
    }
}

impl Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.caller.claimed.iter().try_for_each(|claimed| write!(f, "{claimed} (claimed), "))?;
        let Some(uid) = self.uid else { return write!(f, "{} (signed in)", self.person()) };
        if self.caller.user.is_some() {
            write!(f, "{} via ", self.person())?;
        }
        match &self.name {
            Some(name) => write!(f, "{name} (uid {uid})"),
            None => write!(f, "uid {uid}"),
        }
    }
}
