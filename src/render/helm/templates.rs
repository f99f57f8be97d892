//! What a chart's templates call, as far as their text shows.

use std::io::Read;
use std::path::Path;

use wherefore_manifest::MAX_FILE_BYTES;
use wherefore_model::sources::Capabilities;
use wherefore_model::{Error, Result};

#[derive(Default)]
pub struct Templates {
    pub looks_up: bool,
    pub reads_clock: bool,
    asks_for_api_versions: bool,
    /// The texts that may name an API version for such a question.
    near_questions: Vec<String>,
}

impl Templates {
    pub fn note(&mut self, path: &Path, content: &[u8]) {
        if path.extension().is_some_and(|extension| extension == "tgz") {
            // An archive has its files' texts as they are.
            let mut unpacked = Vec::new();
            let _ = flate2::read::GzDecoder::new(content).take(MAX_FILE_BYTES).read_to_end(&mut unpacked);
            unpacked.split(|byte| *byte == 0).for_each(|text| self.note_template(text));
        } else if path.ends_with("values.yaml") {
            self.note_values(content);
        } else if path.iter().any(|part| part == "templates") && !path.ends_with("NOTES.txt") {
            self.note_template(content);
        }
    }

    /// A chart may run its values as templates.
    pub fn note_values(&mut self, content: &[u8]) {
        self.note_template(content);
        self.near_questions.push(String::from_utf8_lossy(content).into());
    }

    fn note_template(&mut self, content: &[u8]) {
        let text = String::from_utf8_lossy(content);
        self.looks_up |= calls(&text, "lookup");
        self.reads_clock |= calls(&text, "now");
        if text.contains("APIVersions") {
            self.asks_for_api_versions = true;
            self.near_questions.push(text.into());
        }
    }

    /// A wrong "no" would drop objects, and a prune delete them. A chart that cannot be asking is not held up, or the
    /// one that brings the extension server could never be mended.
    pub fn refuse_failed_discovery(&self, capabilities: Option<&Capabilities>) -> Result<()> {
        let is_named = |api_version: &&String| {
            let group = api_version.split('/').next().unwrap_or_default();
            self.asks_for_api_versions && self.near_questions.iter().any(|text| text.contains(group))
        };
        capabilities.iter().flat_map(|known| &known.unavailable).find(is_named).map_or(
            Ok(()),
            |api_version| {
                Err(Error::failed(format!(
                    "the cluster cannot say which kinds {api_version} has, and the chart may ask"
                ))
                .hint("mend or delete its APIService; see: kubectl get apiservices"))
            },
        )
    }
}

/// Whether the word stands in an action, outside comments and quotes.
fn calls(template: &str, function: &str) -> bool {
    let actions = template.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
    let code = actions.filter(|action| !action.trim_start_matches(['-', ' ']).starts_with("/*"));
    let unquoted = code.flat_map(|action| action.split('"').step_by(2));
    unquoted
        .flat_map(|code| code.split(|c: char| c.is_whitespace() || "()|=".contains(c)))
        .any(|word| word.trim_matches('-') == function)
}

#[cfg(test)]
mod tests {
    use super::calls;

    #[test]
    fn a_word_in_prose_is_no_call() {
        assert!(
            ["{{now}}", "{{- $t := now | unixEpoch -}}", "{{ date \"x\" (now) }}"]
                .iter()
                .all(|it| calls(it, "now"))
        );
        assert!(
            !["now {{ .now }}", "{{/* for now */}}", "{{ fail \"set it now or later\" }}"]
                .iter()
                .any(|it| calls(it, "now"))
        );
    }
}
