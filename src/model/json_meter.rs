//! Measures JSON as it arrives, without parsing it. It takes any bytes, and checks no syntax.

#[derive(Default)]
pub struct JsonMeter {
    /// The least that it takes when it is written compactly.
    pub bytes: usize,
    /// Members and elements. An empty collection counts as one.
    pub values: usize,
    /// Those with a member. Parsed, each takes over 600 bytes, however small it is.
    pub maps: usize,
    pub depth: usize,
    place: Place,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Outside,
    AfterBrace,
    InText,
    AfterBackslash,
    /// With this many digits of a `\u` escape to come.
    InEscape(u8),
}

impl JsonMeter {
    pub fn of(json: &[u8]) -> Self {
        let mut meter = Self::default();
        for byte in json {
            meter.push(*byte);
        }
        meter
    }

    /// Returns whether the byte is outside any string.
    #[inline]
    pub fn push(&mut self, byte: u8) -> bool {
        let (place, is_counted) = match (self.place, byte) {
            (Place::InText, b'"') => (Place::Outside, true),
            (Place::InText, b'\\') => (Place::AfterBackslash, false),
            (Place::AfterBackslash, b'u') => (Place::InEscape(4), false),
            (Place::InText | Place::AfterBackslash | Place::InEscape(1), _) => (Place::InText, true),
            (Place::InEscape(digits), _) => (Place::InEscape(digits - 1), false),
            (Place::Outside | Place::AfterBrace, _) => return self.push_outside(byte),
        };
        self.place = place;
        self.bytes += usize::from(is_counted);
        false
    }

    fn push_outside(&mut self, byte: u8) -> bool {
        match byte {
            b' ' | b'\t' | b'\n' | b'\r' => return true,
            b'"' => self.maps += usize::from(matches!(self.place, Place::AfterBrace)),
            b'{' | b'[' => (self.depth, self.values) = (self.depth + 1, self.values + 1),
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            b',' => self.values += 1,
            _ => {}
        }
        self.bytes += 1;
        self.place = match byte {
            b'"' => Place::InText,
            b'{' => Place::AfterBrace,
            _ => Place::Outside,
        };
        byte != b'"'
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_and_what_strings_hold_do_not_count() {
        let meter = JsonMeter::of(br#" { "a" : [ 1, {}, {"b": "{\"[,\u00e9\\"} ] } "#);
        assert_eq!((meter.values, meter.maps, meter.depth), (6, 2, 0));
        assert_eq!(meter.bytes, r#"{"a":[1,{},{"b":"123456"}]}"#.len());
    }
}
