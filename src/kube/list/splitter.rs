//! Cuts the items out of a list's JSON as it arrives. serde_json can only stream from a reader that blocks.

use serde_json::Value;
use wherefore_model::JsonMeter;
use wherefore_model::limits::{ANSWER, BeyondLimit, PAGE};

use crate::http::Reply;

#[derive(Default)]
pub struct Splitter {
    /// The list, with a `0` in the place of each item.
    envelope: Vec<u8>,
    /// The part of an item that has arrived.
    item: Vec<u8>,
    meter: JsonMeter,
    /// So far.
    pub bytes: usize,
    pub items: usize,
    /// Whether the list's member that is being read is an array. Only `items` is.
    is_in_array: bool,
    is_in_item: bool,
}

impl Splitter {
    /// Hands over each item that these bytes complete.
    pub fn push(&mut self, bytes: &[u8], mut take: impl FnMut(&[u8]) -> Reply<()>) -> Reply<()> {
        let mut start = 0;
        self.bytes += bytes.len();
        for (at, byte) in bytes.iter().enumerate() {
            let is_outside_text = self.meter.push(*byte);
            match byte {
                _ if !is_outside_text => {}
                b'{' | b'[' => {
                    if self.meter.depth == 2 {
                        self.is_in_array = *byte == b'[';
                    } else if self.meter.depth == 3 && self.is_in_array && *byte == b'{' {
                        self.envelope.extend_from_slice(&bytes[start..at]);
                        (self.is_in_item, start) = (true, at);
                    }
                }
                b'}' | b']' if self.meter.depth == 2 && self.is_in_item => {
                    self.item.extend_from_slice(&bytes[start..=at]);
                    ANSWER.check(&self.item)?;
                    take(&self.item)?;
                    self.items += 1;
                    self.item.clear();
                    self.envelope.push(b'0');
                    (self.is_in_item, start) = (false, at + 1);
                }
                _ => {}
            }
        }
        let unfinished = if self.is_in_item { &mut self.item } else { &mut self.envelope };
        unfinished.extend_from_slice(&bytes[start..]);
        Ok(())
    }

    /// How many bytes it keeps.
    pub fn held(&self) -> usize {
        self.envelope.len() + self.item.len()
    }

    pub fn check_page(&self) -> Result<(), BeyondLimit> {
        PAGE.check_length(self.bytes).and_then(|()| PAGE.check_counts(&self.meter))
    }

    /// Null unless all of it was JSON.
    pub fn envelope(&self) -> Reply {
        ANSWER.check(&self.envelope)?;
        Ok(serde_json::from_slice::<Value>(&self.envelope).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn split(text: &str, chunk: usize) -> (Value, Vec<Value>) {
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        let mut take = |item: &[u8]| {
            items.push(serde_json::from_slice(item).unwrap());
            Ok(())
        };
        text.as_bytes().chunks(chunk).for_each(|bytes| splitter.push(bytes, &mut take).unwrap());
        (splitter.envelope().unwrap(), items)
    }

    #[test]
    fn items_are_found_wherever_the_bytes_are_cut() {
        let items = vec![json!({"a": "}]\\", "b": [{"c": "\"{"}]}), json!({}), json!({"é": [[], {}]})];
        let mut list =
            json!({"items": items, "kind": "[{List", "metadata": {"continue": "x", "more": {"a": {}}}});
        let texts = [list.to_string(), format!("{list:#}")];
        list["items"] = json!([0, 0, 0]);
        for text in texts {
            (1..=text.len()).for_each(|chunk| assert_eq!(split(&text, chunk), (list.clone(), items.clone())));
        }
    }

    #[test]
    fn a_list_that_is_cut_short_is_none() {
        let text = r#"{"kind":"List","items":[{"a":1},{"b":2}]}"#;
        (0..text.len()).for_each(|end| assert!(split(&text[..end], 5).0.is_null()));
    }
}
