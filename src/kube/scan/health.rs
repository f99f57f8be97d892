//! Reads what an object's health rests on: its CRD, the storage classes, and pods.

use wherefore_kinds::kubernetes::definitions::CRD;
use wherefore_kinds::kubernetes::{pod_templates, pods, reports};
use wherefore_model::{Related, ResourceId, object};

use crate::Cluster;
use crate::http::Reply;
use crate::list::for_each;

/// The kind's CRD, if it promises a status.
pub async fn promising_definition(cluster: &Cluster, kind: &ResourceId) -> Reply<Vec<Related>> {
    let api = cluster.api().await?;
    let Some(served) = cluster.preferred.resolve_one(&api, &cluster.discovery, kind).await? else {
        return Ok(Vec::new());
    };
    let collection = served.collection("");
    let name = format!("{}.{}", collection.rsplit('/').next().unwrap_or_default(), kind.group);
    let crd = api.find(&format!("/apis/{}/v1/customresourcedefinitions/{name}", CRD.0)).await?;
    let id = ResourceId::new(&kind.target, CRD.0, CRD.1, "", &name);
    Ok(Vec::from_iter(crd.filter(reports::promises_status).map(|_| Related { object: id, name })))
}

/// Those that bind a claim only when a pod uses it.
pub async fn waiting_classes(cluster: &Cluster, target: &str) -> Reply<Vec<Related>> {
    let mut classes = Vec::new();
    for_each(cluster, &ResourceId::collection(target, "storage.k8s.io", "StorageClass"), |id, class| {
        if class["volumeBindingMode"] == "WaitForFirstConsumer" {
            classes.push(Related { name: id.name.clone(), object: id });
        }
    })
    .await?;
    Ok(classes)
}

/// For each pod of the namespace that does not run, each workload that it may belong to, with what is wrong.
pub async fn troubled_workloads(cluster: &Cluster, pods: &ResourceId) -> Reply<Vec<Related>> {
    let mut troubled = Vec::new();
    for_each(cluster, pods, |id, pod| {
        if let Some(trouble) = pods::trouble(pod).filter(|_| !object::is_terminating(pod)) {
            let workloads = pod_templates::origins(&id, pod).into_iter();
            troubled.extend(workloads.map(|workload| Related { object: workload, name: trouble.clone() }));
        }
    })
    .await?;
    Ok(troubled)
}
