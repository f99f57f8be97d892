//! The directory target, which needs no cluster.

use crate::support::Project;

const SHOP: &str = include_str!("../../examples/shop/shop.yaml");

#[test]
fn the_example_becomes_one_file_per_resource() {
    let project = Project::without_cluster();
    project.write("shop.yaml", SHOP);
    project.run("apply -f shop.yaml --target dir:out").exits(0).says("5 created");
    assert!(project.read("out/shop/configmap/settings.yaml").contains("LOG_LEVEL: info"));
}
