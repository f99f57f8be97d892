//! Reads a request's body, and refuses it at the byte that takes a part of it past its limit.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use http::header::EXPECT;
use http_body_util::BodyExt;
use wherefore_model::limits::{DOCUMENT_TOO_LARGE, LARGEST_DOCUMENT};
use wherefore_model::{Error, JsonMeter, Result};

const LARGEST_BODY: usize = 256 << 20;
/// Whoever can sign in can send one, and has it read before their rights are known.
pub const LARGEST_REMOTE_BODY: usize = 32 << 20;
/// For each member of the body but these lists.
const LARGEST_MEMBER: usize = 3 << 20;
const LISTS: [&str; 4] = ["manifests", "second_render", "resources", "strays"];
/// Its only limit is that of the body.
const SAVED_PLAN: &str = "saved";
/// The most that Linux passes to a program in one argument.
pub const LONGEST_MESSAGE: usize = 128 << 10;
/// In the body, a list, and an item of that.
const DOCUMENT_DEPTH: usize = 4;
/// How long a refused client may pause before it is taken to have finished writing.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub fn check_length(bytes: usize) -> Result<()> {
    check_against(LARGEST_BODY, "the request", bytes)
}

pub fn check_remote_length(bytes: usize) -> Result<()> {
    check_against(LARGEST_REMOTE_BODY, "the request, over HTTPS,", bytes)
}

fn check_against(limit: usize, what: &str, bytes: usize) -> Result<()> {
    if bytes > limit {
        return Err(Error::input(format!("{what} is larger than {} MiB", limit >> 20))
            .hint("split the input into several sets"));
    }
    Ok(())
}

pub fn check_declared_length(request: &mut Request) -> Result<()> {
    let declared = request.body().size_hint().lower().try_into().unwrap_or(usize::MAX);
    check_length(declared).inspect_err(|_| {
        if !request.headers().contains_key(EXPECT) {
            discard_rest(std::mem::take(request.body_mut()));
        }
    })
}

pub async fn read(mut body: Body) -> Result<Vec<u8>> {
    let mut received = Received::default();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|cause| Error::input(format!("the request cannot be read: {cause}")))?;
        if let Err(refusal) = received.push(&frame.into_data().unwrap_or_default()) {
            discard_rest(body);
            return Err(refusal);
        }
    }
    Ok(received.json)
}

/// Most clients read the answer only when they have written everything.
fn discard_rest(mut body: Body) {
    tokio::spawn(async move {
        while let Ok(Some(Ok(_))) = tokio::time::timeout(LONGEST_PAUSE, body.frame()).await {}
    });
}

#[derive(Default)]
struct Received {
    json: Vec<u8>,
    meter: JsonMeter,
    /// Where in `json` the name of the body's latest member starts.
    name_start: usize,
    /// That name, once it has ended.
    member: String,
    /// How many items the member has begun.
    items: usize,
    part: Part,
    /// The meter's reading before the part.
    part_start: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Member,
    Message,
    List,
    SavedPlan,
    /// Or anything else that is as deep in a list.
    Document,
}

impl Received {
    fn push(&mut self, bytes: &[u8]) -> Result<()> {
        let start = self.json.len();
        check_length(start + bytes.len())?;
        self.json.extend_from_slice(bytes);
        for (at, &byte) in (start..).zip(bytes) {
            let is_outside_text = self.meter.push(byte);
            if self.meter.bytes - self.part_start > self.part.limit() {
                return Err(self.refusal());
            }
            if is_outside_text {
                self.follow(at, byte);
            }
        }
        Ok(())
    }

    fn follow(&mut self, at: usize, byte: u8) {
        match (byte, self.meter.depth, self.part) {
            (b'{' | b',', 1, _) => {
                (self.name_start, self.member, self.items) = (at + 1, String::new(), 0);
                self.begin(Part::Member);
            }
            (b':', 1, _) => {
                self.member = serde_json::from_slice(&self.json[self.name_start..at]).unwrap_or_default();
                self.name_start = at;
                match self.member.as_str() {
                    "message" => self.begin(Part::Message),
                    SAVED_PLAN => self.begin(Part::SavedPlan),
                    name if LISTS.contains(&name) => self.begin(Part::List),
                    _ => {}
                }
            }
            (b'{', 3, Part::List) => self.items += 1,
            (b'{' | b'[', DOCUMENT_DEPTH, Part::List) => self.begin(Part::Document),
            (b'}' | b']', 3, Part::Document) => self.begin(Part::List),
            _ => {}
        }
    }

    fn begin(&mut self, part: Part) {
        (self.part, self.part_start) = (part, self.meter.bytes);
    }

    fn refusal(&self) -> Error {
        let name = if self.member.is_empty() { "a member" } else { &format!("{:.100}", self.member) };
        match self.part {
            Part::Document => {
                Error::input(DOCUMENT_TOO_LARGE).at(format_args!("{name}[{}]", self.items.saturating_sub(1)))
            }
            Part::Message => Error::input(format!("message is longer than {} KiB", LONGEST_MESSAGE >> 10)),
            Part::Member | Part::List | Part::SavedPlan => {
                Error::input(format!("{name} is larger than {} MiB", self.part.limit() >> 20))
            }
        }
    }
}

impl Part {
    fn limit(self) -> usize {
        match self {
            Self::Member => LARGEST_MEMBER,
            // The exact check comes later.
            Self::Message => LONGEST_MESSAGE + r#""","#.len(),
            Self::List | Self::SavedPlan => LARGEST_BODY,
            Self::Document => LARGEST_DOCUMENT,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The refusal of a body that starts so and then repeats `filler`, with the MiB that were taken by then.
    fn refusal(start: &str, filler: &str) -> (String, usize) {
        let (mut received, filler) = (Received::default(), filler.repeat(1000));
        received.push(start.as_bytes()).unwrap();
        let refusal = std::iter::repeat_with(|| received.push(filler.as_bytes())).find_map(Result::err);
        (refusal.unwrap().message, received.json.len() >> 20)
    }

    #[test]
    fn a_part_that_never_ends_is_refused_at_its_limit() {
        let two_manifests = r#"{"manifests": [{"object": {"a": "}"}, "source": {}}, {"object": {"data": ["#;
        assert_eq!(refusal(two_manifests, r#"{"a":1},"#), (format!("manifests[1]: {DOCUMENT_TOO_LARGE}"), 3));
        let message = r#"{"manifests": [], "message": ""#;
        assert_eq!(refusal(message, "m"), ("message is longer than 128 KiB".into(), 0));
        assert_eq!(refusal(r#"{"options": {"set": ""#, "s"), ("options is larger than 3 MiB".into(), 3));
        assert_eq!(refusal(r#"{""#, "k"), ("a member is larger than 3 MiB".into(), 3));
    }

    #[test]
    fn layout_escapes_and_other_documents_do_not_count_against_a_document() {
        let text = r"\u003c".repeat(200_000) + &"x".repeat(2 << 20);
        let manifest = format!(r#"{{"object": {{"a": {}"{text}"}}}}"#, " ".repeat(1 << 20));
        let body = format!(r#"{{"manifests": [{manifest}, {manifest}]}}"#);
        assert!(Received::default().push(body.as_bytes()).is_ok());
    }
}
