//! A repository gets nothing from outside its tree.

use std::io::ErrorKind;
use std::net::TcpListener;

use super::{Followed, paint};
use crate::support::manifests::*;

const PRIVATE: &str = "private-value";

/// Each attempt is the whole of `app` in a commit of its own.
#[track_caller]
fn refuses(app: &Followed, reason: &str) {
    app.add("--branch main");
    app.push("Try it").exits(1).says(reason).never_says(PRIVATE);
    app.repo.git("rm -r --quiet --force app");
}

#[test]
fn no_file_outside_the_tree_is_read() {
    let app = Followed::new("src-outside");
    app.write("outside/paint.yaml", &config_map("paint", PRIVATE));
    app.write("outside/kustomization.yaml", "resources: [paint.yaml]\n");
    let (folder, file) = (app.path("outside"), app.path("outside/paint.yaml"));
    let (repo, outside) = (&app.repo, "leads outside the repository");

    repo.write("app/trim.yaml", &config_map("trim", "white")).link("app/paint.yaml", &file);
    refuses(&app, outside);
    app.write_chart("", &paint("{{ .Files.Get `data` | b64enc }}"));
    repo.link("app/data", "../../outside/paint.yaml");
    refuses(&app, outside);
    for base in [format!("../../../../../../../..{}", folder.display()), folder.display().to_string()] {
        repo.write("app/kustomization.yaml", &format!("resources: [{base}]\n"));
        refuses(&app, outside);
    }
    app.write_chart("", &paint("red"));
    repo.edit(
        "app/Chart.yaml",
        "name:",
        &format!("dependencies: [{{name: x, repository: 'file://{}'}}]\nname:", folder.display()),
    );
    refuses(&app, outside);
    // Only the kernel stands in the way of this one.
    app.write("outside/schema.json", &format!(r#"{{"required": ["{PRIVATE}"]}}"#));
    app.write_chart("", &paint("red"));
    repo.write(
        "app/values.schema.json",
        &format!(r#"{{"$ref": "file://{}/schema.json"}}"#, folder.display()),
    );
    refuses(&app, "permission denied");
    let stack = format!(
        "apiVersion: wherefore.dev/v1\nkind: Stack\nmetadata: {{name: s}}\nspec: {{region: eu-west-1, templateFile: {}}}\n",
        file.display()
    );
    repo.write("app/stack.yaml", &stack);
    refuses(&app, outside);

    assert_eq!(app.writes(), [""; 0]);
    app.run("log -o json").exits(0).never_says(PRIVATE);
    repo.write("shared/paint.yaml", &config_map("paint", "red")).write("app/.keep", "");
    repo.link("app/paint.yaml", "../shared/paint.yaml");
    app.push("Link within").exits(0).says("1 created");
}

#[test]
fn no_server_is_reached() {
    let (app, listener) = (Followed::new("src-offline"), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());

    for kustomization in
        [format!("resources: [{url}/paint.yaml]\n"), format!("patches: [{{path: '{url}/p.yaml'}}]\n")]
    {
        app.repo.write("app/kustomization.yaml", &kustomization);
        refuses(&app, "is a remote base");
    }
    app.repo.write("app/kustomization.yaml", &format!("helmCharts: [{{name: x, repo: '{url}'}}]\n"));
    refuses(&app, "helmCharts is not supported");
    app.write_chart("", &paint("red"));
    app.repo.write("app/values.schema.json", &format!(r#"{{"$ref": "{url}/schema.json"}}"#));
    app.add("--branch main");
    app.push("Refer to a schema").exits(1).says("--skip-schema-validation");
    app.ok("source add app --skip-schema-validation");
    app.sync("").exits(0);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn submodules_and_lfs_are_refused_by_name() {
    let app = Followed::new("src-submodule");
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n", "0".repeat(64));
    app.repo.write("app/paint.yaml", &pointer);
    refuses(&app, "LFS");
    app.repo.write("app/paint.yaml", &config_map("paint", "red")).git("add --all");
    app.repo
        .git(&format!("update-index --add --cacheinfo 160000,{},app/vendor", app.repo.git("rev-parse HEAD")));
    app.repo.git("commit --message Vendor");
    app.sync("").exits(1).says("app/vendor is a submodule");
}
