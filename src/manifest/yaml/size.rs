//! Refuses a document that is far too large before its tree is built, which can take a hundred times its length.

use serde_saphyr::granit_parser::Event;
use wherefore_model::limits::{DOCUMENT_TOO_LARGE, LARGEST_DOCUMENT};

use super::SyntaxError;
use super::tree::parser;

/// A shorter text costs less to read than to read twice.
const LEAST_MEASURED: usize = 256 << 10;
/// What is written to a folder has our annotations too, and must be read back. The exact check comes later.
const MOST_BYTES: usize = LARGEST_DOCUMENT + (64 << 10);

type Result<T> = std::result::Result<T, TooLarge>;

struct TooLarge {
    line: usize,
}

/// Each item of a `List` is a document. Faults of syntax are left to the reader.
pub(super) fn check_documents(text: &str, lines_before: u32) -> std::result::Result<(), SyntaxError> {
    if text.len() < LEAST_MEASURED {
        return Ok(());
    }
    let mut meter = Meter(events(text));
    while let Some((event, line)) = meter.0.next() {
        meter.measure(event, line, true).map_err(|TooLarge { line }| {
            SyntaxError::new(
                lines_before + line as u32,
                DOCUMENT_TOO_LARGE,
                "split it, or keep its data elsewhere",
            )
        })?;
    }
    Ok(())
}

/// Whether all that the text has is together no larger than one document may be.
pub fn fits_one_document(text: &str) -> bool {
    text.len() < LEAST_MEASURED || Meter(events(text)).rest_of_collection(0).is_ok()
}

fn events(text: &str) -> impl Iterator<Item = (Event<'_>, usize)> {
    parser(text).map_while(|event| event.ok()).map(|(event, span)| (event, span.start.line()))
}

struct Meter<Events>(Events);

struct Measured {
    /// No more than it takes as JSON. An alias counts for nothing, since those have a limit of their own.
    bytes: usize,
    is_manifest: bool,
}

impl<'a, Events: Iterator<Item = (Event<'a>, usize)>> Meter<Events> {
    fn measure(&mut self, first: Event<'a>, line: usize, may_be_list: bool) -> Result<Measured> {
        let bytes = match first {
            Event::MappingStart(..) => return self.mapping(line, may_be_list),
            Event::SequenceStart(..) => self.rest_of_collection(line)?,
            Event::Scalar(text, ..) => text.len(),
            _ => 0,
        };
        Ok(Measured { bytes, is_manifest: false })
    }

    fn rest_of_collection(&mut self, line: usize) -> Result<usize> {
        let mut bytes = 1;
        while let Some((item, _)) = self.child() {
            bytes = within_limit(bytes + 1 + self.measure(item, line, false)?.bytes, line)?;
        }
        Ok(bytes)
    }

    /// The `items` are counted apart, since `kind` may follow them.
    fn mapping(&mut self, line: usize, may_be_list: bool) -> Result<Measured> {
        let (mut bytes, mut in_manifests, mut is_list, mut has_metadata) = (1, 0, false, false);
        while let Some((key, _)) = self.child() {
            let is = |name| may_be_list && matches!(&key, Event::Scalar(text, ..) if text == name);
            let [is_kind, is_items, is_metadata] = ["kind", "items", "metadata"].map(is);
            bytes += r#""":,"#.len() + self.measure(key, line, false)?.bytes;
            let Some((value, _)) = self.child() else { break };
            is_list |= is_kind && matches!(&value, Event::Scalar(kind, ..) if kind.ends_with("List"));
            has_metadata |= is_metadata;
            if is_items && matches!(value, Event::SequenceStart(..)) {
                while let Some((item, item_line)) = self.child() {
                    match self.measure(item, item_line, true)? {
                        Measured { is_manifest: true, bytes: more } => in_manifests += more,
                        other => bytes = within_limit(bytes + 1 + other.bytes, line)?,
                    }
                }
            } else {
                bytes = within_limit(bytes + self.measure(value, line, false)?.bytes, line)?;
            }
        }
        let bytes = if is_list { bytes } else { within_limit(bytes + in_manifests, line)? };
        Ok(Measured { bytes, is_manifest: is_list || has_metadata })
    }

    fn child(&mut self) -> Option<(Event<'a>, usize)> {
        self.0.next().filter(|(event, _)| !matches!(event, Event::SequenceEnd | Event::MappingEnd))
    }
}

fn within_limit(bytes: usize, line: usize) -> Result<usize> {
    if bytes > MOST_BYTES { Err(TooLarge { line }) } else { Ok(bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused_at(text: &str) -> Option<u32> {
        check_documents(text, 10).err().map(|error| error.line)
    }

    #[test]
    fn each_document_and_each_manifest_in_a_list_has_the_limit_to_itself() {
        let (mebibyte, padding) = ("x".repeat(1 << 20), format!("# {}\n", "y".repeat(MOST_BYTES)));
        let items = format!("- metadata: {{}}\n  data: {mebibyte}\n").repeat(4);
        let documents = format!("---\ndata: {mebibyte}\n").repeat(4);
        assert_eq!(refused_at(&format!("{padding}items:\n{items}kind: List\n{documents}")), None);
        assert!(!fits_one_document(&documents) && fits_one_document(&format!("{padding}a: {mebibyte}")));

        assert_eq!(refused_at(&format!("a: 1\n---\nitems:\n{items}kind: Cart\n")), Some(13));
        assert_eq!(refused_at(&format!("kind: List\nitems:\n{}", items.replace("metadata", "a"))), Some(11));
        let large = format!("- metadata: {{}}\n  data: [{}]\n", format!("{mebibyte},").repeat(4));
        assert_eq!(refused_at(&format!("kind: List\nitems:\n- {{}}\n{large}")), Some(14));
    }

    #[test]
    fn tiny_maps_are_measured_as_json() {
        let mut meter = Meter(events("[{a: 1}, {b: [2]}]").skip(3));
        assert_eq!(meter.rest_of_collection(0).ok(), Some(r#"[{"a":1},{"b":[2]}]"#.len()));
    }
}
