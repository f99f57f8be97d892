//! The limits that several crates enforce. `docs/limits.md` has them all.

use std::fmt::{self, Display};

use crate::{JsonMeter, ProviderError, Retry};

/// How the message of a [`BeyondLimit`] starts.
pub const BEYOND_LIMIT: &str = "beyond a limit";

/// As compact JSON. It is the API server's own limit on a request.
pub const LARGEST_DOCUMENT: usize = 3 << 20;
pub const DOCUMENT_TOO_LARGE: &str = "the document is larger than 3 MiB, which no API server accepts";

/// One object, or anything else that a target sends and that is parsed whole.
pub const ANSWER: JsonLimit =
    JsonLimit { subject: "an answer", bytes: 16 << 20, values: 1_000_000, maps: 250_000 };
pub const PAGE: JsonLimit =
    JsonLimit { subject: "a page of a listing", bytes: 64 << 20, values: 4_000_000, maps: 1_000_000 };

/// Length alone says little of the memory that JSON takes once it is parsed.
pub struct JsonLimit {
    pub subject: &'static str,
    pub bytes: usize,
    pub values: usize,
    pub maps: usize,
}

impl JsonLimit {
    pub fn check(&self, json: &[u8]) -> Result<(), BeyondLimit> {
        self.check_length(json.len())?;
        // A value takes a byte at least, and a map five.
        if json.len() <= self.values.min(5 * self.maps) {
            return Ok(());
        }
        self.check_counts(&JsonMeter::of(json))
    }

    pub fn check_length(&self, bytes: usize) -> Result<(), BeyondLimit> {
        if bytes > self.bytes {
            return Err(BeyondLimit(format!("{} is larger than {} MiB", self.subject, self.bytes >> 20)));
        }
        Ok(())
    }

    pub fn check_counts(&self, meter: &JsonMeter) -> Result<(), BeyondLimit> {
        BeyondLimit::check(self.subject, meter.maps, self.maps, "maps")?;
        BeyondLimit::check(self.subject, meter.values, self.values, "values")
    }
}

/// Why a target was not read on.
#[derive(Debug, PartialEq)]
pub struct BeyondLimit(pub String);

impl BeyondLimit {
    pub fn check(subject: &str, count: usize, most: usize, things: &str) -> Result<(), Self> {
        if count > most { Err(Self(format!("{subject} has more than {most} {things}"))) } else { Ok(()) }
    }
}

impl Display for BeyondLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{BEYOND_LIMIT}: {}", self.0)
    }
}

impl std::error::Error for BeyondLimit {}

/// It has no code and no reason, since a write may have been carried out.
impl From<BeyondLimit> for ProviderError {
    fn from(beyond: BeyondLimit) -> Self {
        Self::new(Retry::Transient, beyond.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_bounded_in_length_in_maps_and_in_values() {
        let problem = |item: &str, count| {
            ANSWER.check(format!("[{}0]", item.repeat(count)).as_bytes()).err().map(|beyond| beyond.0)
        };
        assert_eq!(problem(r#"{"a":1},"#, 250_000), None);
        assert_eq!(problem(r#"{"a":1},"#, 250_001).unwrap(), "an answer has more than 250000 maps");
        assert_eq!(problem("0,", 1_000_000).unwrap(), "an answer has more than 1000000 values");
        assert_eq!(problem(" ", 16 << 20).unwrap(), "an answer is larger than 16 MiB");
    }
}
