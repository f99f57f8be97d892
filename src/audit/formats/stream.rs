//! A whole file's records: one a line, or in JSON that is spread over many.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{LISTS, LONGEST_LINE, Record, read_record};

const GZIP: [u8; 2] = [0x1f, 0x8b];
const BUFFER: usize = 1 << 16;

pub fn unpacked<'a>(file: impl Read + Send + 'a) -> io::Result<Box<dyn BufRead + Send + 'a>> {
    let mut file = BufReader::with_capacity(BUFFER, file);
    Ok(match file.fill_buf()?.starts_with(&GZIP) {
        true => Box::new(BufReader::with_capacity(BUFFER, MultiGzDecoder::new(file))),
        false => Box::new(file),
    })
}

/// Adds to `line` up to its end, but not past the limit. Returns how many bytes that was.
pub fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    reader.take((LONGEST_LINE - line.len()) as u64).read_until(b'\n', line)
}

/// An error means that the rest could not be read. It quotes nothing of the file.
pub fn read_all(file: impl Read + Send, visit: &mut dyn FnMut(Record)) -> io::Result<()> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(unpacked(file)?);
    let (mut reader, mut line) = (BufReader::with_capacity(BUFFER, text), Vec::new());
    while line.trim_ascii().is_empty() && read_line(&mut reader, &mut line)? > 0 {}
    let start = line.trim_ascii();
    if start == b"{"
        || (start.starts_with(b"[") && matches!(start[1..].trim_ascii().first(), None | Some(b'{' | b']')))
    {
        return read_values(Cursor::new(line).chain(reader), visit);
    }
    while !line.is_empty() {
        if line.len() == LONGEST_LINE && !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        read_record(&line, visit);
        line.clear();
        read_line(&mut reader, &mut line)?;
    }
    Ok(())
}

fn read_values(mut reader: impl BufRead, visit: &mut dyn FnMut(Record)) -> io::Result<()> {
    while let Some(next) = reader.fill_buf()?.first() {
        if next.is_ascii_whitespace() {
            reader.consume(1);
            continue;
        }
        let read = Records(visit).deserialize(&mut serde_json::Deserializer::from_reader(&mut reader));
        read.map_err(|error| match error.is_io() {
            true => error.into(),
            false => io::Error::other("its JSON is cut off or malformed"),
        })?;
    }
    Ok(())
}

/// Takes a list, or the list in a map, item by item, since one can be a whole night's.
struct Records<'a>(&'a mut dyn FnMut(Record));

impl<'de> DeserializeSeed<'de> for Records<'_> {
    type Value = ();

    fn deserialize<D: serde::Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Records<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("entries of an audit log")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            read_record(item.get().as_bytes(), self.0);
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let (mut own, mut has_list) = (BTreeMap::<String, Box<RawValue>>::new(), false);
        while let Some(key) = members.next_key::<String>()? {
            if LISTS.contains(&&*key) {
                has_list = true;
                members.next_value_seed(Records(self.0))?;
            } else {
                own.insert(key, members.next_value()?);
            }
        }
        if !has_list {
            read_record(&serde_json::to_vec(&own).unwrap_or_default(), self.0);
        }
        Ok(())
    }
}
