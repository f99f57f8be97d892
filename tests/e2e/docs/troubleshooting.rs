//! The steps and the messages of the troubleshooting page.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::{REPOSITORY, follow_text, read};
use crate::support::{Cluster, Project};

const PAGE: &str = "docs/troubleshooting.md";

fn follow_section(heading: &str, project: &Project) {
    let page = read(PAGE);
    follow_text(PAGE, page.split("\n## ").find(|section| section.starts_with(heading)).unwrap(), project);
}

#[test]
fn the_steps_of_an_upgrade_work_on_the_state_folder_of_a_release() {
    let (cluster, project) = crate::upgrade_credentials::upgraded("state");
    follow_section("Upgrading", &project);
    assert_eq!(cluster.writes(&project.user), [""; 0]);
}

#[test]
fn the_steps_of_a_recovery_take_nothing_back() {
    let cluster = Cluster::start();
    let project = Project::without_cluster();
    project.write("kubeconfig", &cluster.kubeconfig(&cluster.admin(), "prod", None).to_string());
    project.write("shop.yaml", &read("examples/shop/shop.yaml"));
    project.ok("apply -f shop.yaml --set shop");
    project.ok("backup nightly");
    project.edit("shop.yaml", "nginx:1.27", "nginx:1.28");
    project.ok("apply -f shop.yaml --set shop");
    let deployed = cluster.get("deployment/web", "shop").unwrap();
    fs::remove_dir_all(project.path("state")).unwrap();

    follow_section("Recovering", &project);
    let recovered = cluster.get("deployment/web", "shop").unwrap();
    assert_eq!(recovered["metadata"]["generation"], deployed["metadata"]["generation"]);
    assert_eq!(recovered["spec"], deployed["spec"]);
}

#[test]
fn each_symptom_is_in_the_programs_own_words() {
    let files = WalkDir::new(Path::new(REPOSITORY).join("src")).into_iter().map(Result::unwrap);
    let code = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "rs"));
    let code = String::from_iter(code.map(|file| fs::read_to_string(file.path()).unwrap()));
    let of_the_system =
        [28, 13, 30].map(|errno| std::io::Error::from_raw_os_error(errno).to_string()).concat();
    let page = read(PAGE);
    let cells = page.lines().filter(|line| line.starts_with("| `") && !line.starts_with("| `status`"));
    for symptom in cells.flat_map(|line| line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2)) {
        assert!(code.contains(symptom) || of_the_system.contains(symptom), "nothing prints `{symptom}`");
    }
}
