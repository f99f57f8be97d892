//! Controllers copy a workload's pod template into the objects that they make for it.

use serde_json::Value;
use wherefore_model::object::{group_of, items, text};
use wherefore_model::{FieldPath, ResourceId, Segment};

use super::references::pod_spec_path;

/// The workloads that this object's pod or template may have been copied from.
pub fn origins(id: &ResourceId, object: &Value) -> Vec<ResourceId> {
    let mut origins = Vec::new();
    for owner in items(object, "/metadata/ownerReferences") {
        let named = |group, kind, name| ResourceId::new(&id.target, group, kind, &id.namespace, name);
        let (group, kind, name) =
            (group_of(text(owner, "/apiVersion")), text(owner, "/kind"), text(owner, "/name"));
        origins.push(named(group, kind, name));
        // The owner may not be observed, but it is named after its own: `web-7d9f` after `web`.
        let stem = name.rsplit_once('-').map_or(name, |(stem, _)| stem);
        match (group, kind) {
            ("apps", "ReplicaSet") => {
                origins.extend([named("apps", "Deployment", stem), named("argoproj.io", "Rollout", stem)])
            }
            ("batch", "Job") => origins.push(named("batch", "CronJob", stem)),
            _ => {}
        }
    }
    origins
}

/// A Job that was made by hand from a CronJob has any name. So a Job's Pod may come from any CronJob beside it, and
/// this is an id of that kind.
pub fn unnamed_origin(id: &ResourceId, object: &Value) -> Option<ResourceId> {
    let is_job =
        |owner: &Value| (group_of(text(owner, "/apiVersion")), text(owner, "/kind")) == ("batch", "Job");
    items(object, "/metadata/ownerReferences")
        .iter()
        .any(is_job)
        .then(|| ResourceId::new(&id.target, "batch", "CronJob", &id.namespace, ""))
}

/// Whether `copy` has a container for each of the template's, by name.
pub fn has_containers_of(
    (origin, template): (&ResourceId, &Value),
    (id, copy): (&ResourceId, &Value),
) -> bool {
    let names = |id, object| -> Vec<Value> {
        let Some(spec) = pod_spec_path(id) else { return Vec::new() };
        let specs = spec.find(object).into_iter();
        specs
            .flat_map(|(_, spec)| items(spec, "/containers"))
            .map(|container| container["name"].clone())
            .collect()
    };
    let in_copy = names(id, copy);
    names(origin, template).iter().all(|name| in_copy.contains(name))
}

/// Where `copy` has what `path` selects in the pod template of `origin`. A pod's own name and labels are left out.
pub fn paths_in_copy(origin: &ResourceId, path: &FieldPath, copy: &ResourceId) -> Vec<FieldPath> {
    let Some((from, to)) = template_path(origin).zip(template_path(copy)) else { return Vec::new() };
    let selects = |(segment, step): (&Segment, &Segment)| *segment == Segment::Any || segment == step;
    let in_copy = |part: FieldPath| {
        let whole = [&from[..], &part.0].concat();
        let rest = path.0.get(whole.len()..).unwrap_or_default();
        path.0.iter().zip(&whole).all(selects).then(|| FieldPath([&to[..], &part.0, rest].concat()))
    };
    ["spec", "metadata.annotations"].map(FieldPath::literal).into_iter().filter_map(in_copy).collect()
}

pub fn template_of<'a>(id: &ResourceId, object: &'a Value) -> Option<&'a Value> {
    FieldPath(template_path(id).filter(|path| !path.is_empty())?).get(object)
}

/// Charts put a checksum or a random text there, in order to restart the pods.
pub fn is_annotation_of_template(id: &ResourceId, path: &FieldPath) -> bool {
    let rest =
        template_path(id).filter(|template| !template.is_empty()).and_then(|it| path.0.strip_prefix(&it[..]));
    rest.is_some_and(|rest| rest.starts_with(&FieldPath::literal("metadata.annotations").0))
}

fn template_path(id: &ResourceId) -> Option<Vec<Segment>> {
    let mut path = pod_spec_path(id)?.0;
    path.pop();
    Some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_into_a_template_or_above_it_is_found_in_each_copy() {
        let id = |group, kind| ResourceId::new("t", group, kind, "n", "web");
        let translated = |path, copy| {
            let paths = paths_in_copy(&id("batch", "CronJob"), &FieldPath::literal(path), &copy);
            Vec::from_iter(paths.iter().map(ToString::to_string))
        };
        let env = "spec.jobTemplate.spec.template.spec.containers[*].env";
        assert_eq!(translated(env, id("", "Pod")), ["spec.containers[*].env"]);
        assert_eq!(translated(env, id("batch", "Job")), ["spec.template.spec.containers[*].env"]);
        assert_eq!(translated("spec.*", id("", "Pod")), ["spec", "metadata.annotations"]);
        assert!(translated("spec.schedule", id("", "Pod")).is_empty());
        assert!(translated(env, id("", "ConfigMap")).is_empty());
    }
}
