//! The dry run of an object whose namespace is yet to be made, in one that exists.

use std::sync::Arc;

use wherefore_core::plan::is_schema_error;
use wherefore_model::Outcome;
use wherefore_model::provider::{Provider, WriteRequest, WriteResult};

/// No cluster can lose these. The second is for a name that is taken in the first, or a rule that only the first has.
const LASTING: [&str; 2] = ["default", "kube-public"];

pub async fn try_elsewhere(provider: Arc<dyn Provider>, write: WriteRequest) -> WriteResult {
    let (own, mut result) = (&write.object.namespace, WriteResult::from(Outcome::Cancelled));
    for namespace in LASTING {
        let mut moved = WriteRequest { object: write.object.within(namespace), ..write.clone() };
        moved.request["metadata"]["namespace"] = namespace.into();
        result = provider.execute(moved).await;
        // What that namespace allows says nothing of the new one.
        result.warnings.retain(|warning| !warning.contains("PodSecurity"));
        result.object.iter_mut().for_each(|object| object["metadata"]["namespace"] = own.as_str().into());
        let Outcome::Failed(error) = &mut result.outcome else { break };
        let name = &write.object.name;
        error.message = error.message.replace(&format!("({namespace}/{name};"), &format!("({own}/{name};"));
        if is_schema_error(error) || error.code.is_none() {
            break;
        }
    }
    result
}
