//! A nodegroup that has no stack. It is only ever read in order to be deleted.

use serde_json::{Value, json};
use wherefore_model::provider::{WriteRequest, WriteResult};
use wherefore_model::{Outcome, ProviderError, ResourceId, object};

use super::{Account, eks};

pub async fn describe(account: &Account, id: &ResourceId) -> Result<Option<Value>, ProviderError> {
    let (cluster, name) = id.name.split_once('.').unwrap_or_default();
    Ok(eks::describe_nodegroup(account, cluster, name).await?.map(|group| {
        let mut found = json!({"kind": id.kind, "metadata": {"name": id.name, "uid": group["nodegroupArn"]}});
        if group["status"] == "DELETING" {
            found["metadata"]["deletionTimestamp"] = group["modifiedAt"].to_string().into();
        }
        found
    }))
}

pub async fn delete(account: &Account, write: &WriteRequest) -> Result<WriteResult, ProviderError> {
    let found = describe(account, &write.object).await?;
    let is_live = found.is_some_and(|found| {
        Some(object::uid(&found)) == write.action.uid.as_deref() && !object::is_terminating(&found)
    });
    let (cluster, name) = write.object.name.split_once('.').unwrap_or_default();
    let deleted = is_live && (write.dry_run || eks::delete_nodegroup(account, cluster, name).await?);
    Ok(if deleted { Outcome::Deleted } else { Outcome::AlreadyGone }.into())
}

#[cfg(test)]
mod tests {
    use wherefore_kinds::stack::BARE_NODEGROUP;
    use wherefore_model::scope::Scope;
    use wherefore_model::{Action, Verb};

    use super::*;
    use crate::signed::fake::Fake;

    #[tokio::test]
    async fn only_a_deletion_that_we_started_is_ours() {
        let gone = (404, r#"{"__type": "ResourceNotFoundException"}"#);
        for (status, reply, outcome, requests) in [
            ("ACTIVE", (200, "{}"), Outcome::Deleted, 2),
            ("ACTIVE", gone, Outcome::AlreadyGone, 2),
            ("DELETING", (200, "{}"), Outcome::AlreadyGone, 1),
        ] {
            let group = json!({"nodegroup": {"nodegroupArn": "arn", "status": status, "modifiedAt": 1}});
            let fake = Fake::answering(&[(200, &group.to_string()), reply]).await;
            let write = WriteRequest {
                object: ResourceId::new("aws", "wherefore.dev", BARE_NODEGROUP, "", "demo.web"),
                api_version: wherefore_model::OUR_API_VERSION.into(),
                action: Action::new(Verb::Delete, "demo.web", Some("arn")),
                request: Value::Null,
                scope: Scope::All,
                dry_run: false,
                impersonate: None,
            };
            assert_eq!(delete(&fake.account, &write).await.unwrap().outcome, outcome);
            assert_eq!(fake.requests().len(), requests);
        }
    }
}
