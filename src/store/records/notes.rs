//! The messages and times of a report's attempts. A test's page reads one attempt from every report,
//! so they are stored in chunks.

use isacov_core::model::Note;
use serde::{Deserialize, Serialize};

use super::format::Blob;
use crate::store::Result;

const V1: Blob = Blob::Postcard { version: 1 };

/// Attempts in a chunk. This is part of the format.
pub const CHUNK: usize = 4096;

/// In columns, which compress better. Few attempts have a message, so those are listed by index.
#[derive(Default, Serialize, Deserialize)]
struct ChunkV1 {
    microseconds: Vec<Option<u64>>,
    messages: Vec<(usize, String)>,
    retried: Vec<usize>,
}

pub fn encode_chunk(notes: impl IntoIterator<Item = Note>) -> Result<Vec<u8>> {
    let mut chunk = ChunkV1::default();
    for (index, Note { message, retried, seconds }) in notes.into_iter().enumerate() {
        chunk.microseconds.push(seconds.map(|seconds| (seconds * 1e6).round() as u64));
        if !message.is_empty() {
            chunk.messages.push((index, message));
        }
        if retried {
            chunk.retried.push(index);
        }
    }
    V1.encode(&chunk)
}

/// The note at `index` of a chunk.
pub fn decode(blob: &[u8], index: usize) -> Result<Note> {
    let chunk: ChunkV1 = V1.decode(blob)?;
    let message = chunk.messages.into_iter().find(|(attempt, _)| *attempt == index);
    Ok(Note {
        message: message.map(|(_, message)| message).unwrap_or_default(),
        retried: chunk.retried.contains(&index),
        seconds: chunk.microseconds.get(index).copied().flatten().map(|time| time as f64 / 1e6),
    })
}

/// The messages of a chunk, each with its index there.
pub fn decode_messages(blob: &[u8]) -> Result<Vec<(usize, String)>> {
    Ok(V1.decode::<ChunkV1>(blob)?.messages)
}
