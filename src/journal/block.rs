//! The bytes of a block: a checksummed header, then compressed bincode records. See `schema/journal.md`.

use bincode::Options;
use serde::{Deserialize, Serialize};

use crate::model::{Digest, Seq};

pub const HEADER_BYTES: usize = 33;
const CHECKSUM_BYTES: usize = 16;
const MAX_RAW_BYTES: usize = 64 << 20;
const COMPRESSION_LEVEL: i32 = 1;

/// One event, as far as the journal knows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub hash: [u8; 32],
    /// What the hash covers.
    pub body: Vec<u8>,
    /// Outside the hash. The body vouches for it with a digest.
    pub attachment: Option<Vec<u8>>,
}

impl Record {
    pub fn chain(previous: Digest, body: Vec<u8>, attachment: Option<Vec<u8>>) -> Self {
        Self { hash: link(previous, &body).0, body, attachment }
    }

    pub fn size(&self) -> usize {
        self.body.len() + self.attachment.as_ref().map_or(0, Vec::len)
    }
}

fn link(previous: Digest, body: &[u8]) -> Digest {
    let mut hasher = blake3::Hasher::new();
    Digest(hasher.update(b"wherefore event 1\n").update(&previous.0).update(body).finalize().into())
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub first: Seq,
    pub count: u32,
    pub ends_commit: bool,
    /// Of the header and the payload together.
    pub length: usize,
}

impl Header {
    pub fn next(&self) -> Seq {
        self.first + Seq::from(self.count)
    }

    /// Reads the header of the block at the start of `bytes`, and checks the block's checksum.
    pub fn read(bytes: &[u8]) -> Result<Self, &'static str> {
        let fields = bytes.get(CHECKSUM_BYTES..HEADER_BYTES).ok_or("the block's header is cut off")?;
        let (payload, first, count, ends_commit): (u32, Seq, u32, bool) =
            codec().deserialize(fields).map_err(|_| "the block's header is malformed")?;
        let length = HEADER_BYTES + payload as usize;
        let covered = bytes.get(CHECKSUM_BYTES..length).ok_or("the block is cut off")?;
        if Digest::of(covered).0[..CHECKSUM_BYTES] != bytes[..CHECKSUM_BYTES] {
            return Err("the block's checksum does not match");
        }
        first.checked_add(count.into()).ok_or("the block's header is malformed")?;
        Ok(Self { first, count, ends_commit, length })
    }
}

#[derive(Debug)]
pub struct Block {
    pub first: Seq,
    /// The hash of the event before the first.
    pub previous: Digest,
    pub records: Vec<Record>,
}

impl Block {
    pub fn get(&self, seq: Seq) -> Option<&Record> {
        self.records.get(usize::try_from(seq.checked_sub(self.first)?).ok()?)
    }

    /// Decodes the block at the start of `bytes`, and checks the hash chain within it.
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let header = Header::read(bytes)?;
        let raw = zstd::bulk::decompress(&bytes[HEADER_BYTES..header.length], MAX_RAW_BYTES)
            .map_err(|cause| format!("the block does not decompress: {cause}"))?;
        let (previous, records): ([u8; 32], Vec<Record>) =
            codec().deserialize(&raw).map_err(|cause| format!("the block does not decode: {cause}"))?;
        if records.len() != header.count as usize {
            return Err("the block holds another number of events than its header says".into());
        }
        let mut hash = Digest(previous);
        for (seq, record) in (header.first..).zip(&records) {
            hash = link(hash, &record.body);
            if hash.0 != record.hash {
                return Err(format!("event {seq} does not match its hash"));
            }
        }
        Ok(Self { first: header.first, previous: Digest(previous), records })
    }
}

pub fn encode(
    first: Seq,
    previous: Digest,
    records: &[Record],
    ends_commit: bool,
) -> std::io::Result<Vec<u8>> {
    let raw = codec().serialize(&(previous.0, records)).map_err(std::io::Error::other)?;
    let payload = zstd::bulk::compress(&raw, COMPRESSION_LEVEL)?;
    let mut block = vec![0; CHECKSUM_BYTES];
    let header = (payload.len() as u32, first, records.len() as u32, ends_commit);
    codec().serialize_into(&mut block, &header).map_err(std::io::Error::other)?;
    block.extend(payload);
    let checksum = Digest::of(&block[CHECKSUM_BYTES..]);
    block[..CHECKSUM_BYTES].copy_from_slice(&checksum.0[..CHECKSUM_BYTES]);
    Ok(block)
}

fn codec() -> impl Options {
    bincode::options().with_fixint_encoding().with_limit(MAX_RAW_BYTES as u64)
}
