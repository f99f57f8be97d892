//! Finds the Clusters that use each class.

use std::collections::HashMap;

use wherefore_kinds::cluster_api::classes;
use wherefore_model::{Related, ResourceId};

use crate::Cluster;
use crate::http::Reply;
use crate::list::for_each;

pub type UsersByClass = HashMap<ResourceId, Vec<Related>>;

/// For all classes of the same target as `like`, from one listing.
pub async fn users_by_class(cluster: &Cluster, like: &ResourceId) -> Reply<UsersByClass> {
    let mut users = UsersByClass::new();
    for_each(cluster, &classes::possible_users(like), |id, user| {
        if let Some(class) = classes::class_of(&id, user) {
            users
                .entry(class)
                .or_default()
                .push(Related { name: classes::describe_user(&id, user), object: id });
        }
    })
    .await?;
    Ok(users)
}
