//! `-l`, by kubectl's rules.

use wherefore_kinds::kubernetes::selector::Selector;
use wherefore_kinds::stored_labels;
use wherefore_model::{Document, Error, Result};

pub struct LabelFilter(Option<Selector>);

impl LabelFilter {
    /// Without a selector, it takes everything.
    pub fn new(selector: Option<&str>) -> Result<Self> {
        let parse = |text: &str| {
            // An empty one would select everything, and is more often a variable that was not set.
            let parsed =
                if text.trim().is_empty() { Err("it is empty".into()) } else { Selector::parse(text) };
            parsed.map_err(|problem| {
                Error::input(format!("`{text}` is not a label selector: {problem}"))
                    .hint("write app=web,tier!=db or 'env in (prod,test)'")
            })
        };
        selector.map(parse).transpose().map(Self)
    }

    pub fn takes_all(&self) -> bool {
        self.0.is_none()
    }

    pub fn takes(&self, object: &Document) -> bool {
        self.0.as_ref().is_none_or(|selector| selector.matches(&stored_labels(&object.value())))
    }

    /// Why the manifest is left out, if it is.
    pub fn excludes(&self, manifest: &Document) -> Option<&'static str> {
        (!self.takes(manifest)).then_some("the selector does not match it")
    }

    /// A selector that takes nothing of an input is a slip.
    pub fn check<'a>(&self, mut input: impl Iterator<Item = &'a Document>) -> Result<()> {
        if self.takes_all() || input.any(|manifest| self.takes(manifest)) {
            return Ok(());
        }
        Err(Error::input("the selector matches nothing in the input")
            .hint("it is held against metadata.labels"))
    }
}
