//! Stored blobs: a byte for the version, then zstd.
//!
//! postcard writes no field names, so a change to any type that it stores needs a new version.
//! `tests/fixtures` holds a database that guards this.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, Result};

const POSTCARD_V1: u8 = 1;
const JSON_V1: u8 = 2;

/// For data that is read often.
pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    seal(POSTCARD_V1, &postcard::to_stdvec(value).map_err(Error::encoding)?)
}

/// For types that are part of the API, and so may gain fields.
pub fn pack_json(value: &impl Serialize) -> Result<Vec<u8>> {
    seal(JSON_V1, &serde_json::to_vec(value).map_err(Error::encoding)?)
}

pub fn unpack<T: DeserializeOwned>(blob: &[u8]) -> Result<T> {
    match blob {
        [POSTCARD_V1, rest @ ..] => {
            postcard::from_bytes(&decompress(rest)?).map_err(Error::encoding)
        }
        [JSON_V1, rest @ ..] => serde_json::from_slice(&decompress(rest)?).map_err(Error::encoding),
        _ => Err(Error::encoding("a blob has an unknown version")),
    }
}

pub fn unpack_or_default<T: DeserializeOwned + Default>(blob: Option<&Vec<u8>>) -> Result<T> {
    blob.map_or_else(|| Ok(T::default()), |blob| unpack(blob))
}

fn seal(version: u8, bytes: &[u8]) -> Result<Vec<u8>> {
    Ok([vec![version], compress(bytes)?].concat())
}

pub fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    zstd::bulk::compress(bytes, 3).map_err(Error::encoding)
}

pub fn decompress(bytes: &[u8]) -> Result<Vec<u8>> {
    zstd::decode_all(bytes).map_err(Error::encoding)
}
