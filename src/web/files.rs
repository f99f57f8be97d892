//! The page's files, which are compiled in as they are written.

/// Its path, without the first `/`, and its text.
pub type File = (&'static str, &'static str);

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$((concat!("page/", $path), include_str!(concat!("page/", $path)))),*]
    };
}

pub const SHARED_MODULES: &[File] = files![
    "app.js",
    "answers.js",
    "dom.js",
    "patch.js",
    "reading.js",
    "location.js",
    "time.js",
    "header.js",
    "icons.js",
    "names.js",
    "states.js",
    "changes.js",
    "badges.js",
    "history/screen.js",
    "history/feed.js",
    "history/filters.js",
    "history/chart.js",
    "history/row.js",
    "why/screen.js",
    "why/chain.js",
    "why/evidence.js"
];
pub const LIVE_MODULES: &[File] = files![
    "live.js",
    "account.js",
    "server.js",
    "connection.js",
    "moment.js",
    "now/item.js",
    "now/screen.js",
    "now/sets.js",
    "now/sources.js",
    "now/clusters.js",
    "now/resources.js",
    "object/screen.js",
    "object/yaml.js",
    "object/versions.js",
    "object/neighbours.js",
    "search.js",
    "plan/proposal.js",
    "plan/screen.js",
    "plan/report.js"
];
pub const REPORT_MODULES: &[File] = files!["report.js", "embedded.js"];
pub const STYLES: &[File] =
    files!["styles/base.css", "styles/history.css", "styles/why.css", "styles/live.css"];
pub const ICON: File = ("page/icon.svg", include_str!("page/icon.svg"));

/// `head` and `body` are markup of our own.
pub fn document(title: &str, head: &str, body: &str) -> String {
    format!(include_str!("page/document.html"), title = title, head = head, body = body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_page_has_every_module_that_it_imports() {
        for own in [LIVE_MODULES, REPORT_MODULES] {
            let modules = [SHARED_MODULES, own].concat();
            for (path, text) in &modules {
                for imported in text.split("from \"/").skip(1).filter_map(|rest| rest.split('"').next()) {
                    let is_type = imported == "page/types.js";
                    assert!(
                        is_type || modules.iter().any(|(path, _)| *path == imported),
                        "{path} imports {imported}"
                    );
                }
            }
        }
    }
}
