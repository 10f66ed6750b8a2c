//! Stored blobs: a byte for the version, then zstd.
//!
//! postcard writes no field names, so a change to any type that it stores needs a new version.
//! `tests/fixtures` holds a database that guards this.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Error, Result};
use crate::model::{Attempts, NameId, Status};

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

fn seal(version: u8, bytes: &[u8]) -> Result<Vec<u8>> {
    Ok([vec![version], compress(bytes)?].concat())
}

pub fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    zstd::bulk::compress(bytes, 3).map_err(Error::encoding)
}

pub fn decompress(bytes: &[u8]) -> Result<Vec<u8>> {
    zstd::decode_all(bytes).map_err(Error::encoding)
}

/// A status is stored as its position here.
const STATUSES: [Status; 9] = [
    Status::Pass,
    Status::Fail,
    Status::Skip,
    Status::Unsupported,
    Status::Xfail,
    Status::Xpass,
    Status::Error,
    Status::Timeout,
    Status::Crash,
];

/// Sorted ids are stored as gaps, which are nearly all 1 and compress to almost nothing.
#[derive(Serialize, Deserialize)]
pub struct Statuses {
    test_gaps: Vec<NameId>,
    codes: Vec<u8>,
    listed_gaps: Vec<NameId>,
}

impl Statuses {
    pub fn of(attempts: &Attempts) -> Self {
        let code = |status| STATUSES.iter().take_while(|other| *other != status).count() as u8;
        Self {
            test_gaps: gaps(&attempts.tests),
            codes: attempts.statuses.iter().map(code).collect(),
            listed_gaps: gaps(&attempts.listed),
        }
    }

    pub fn into_attempts(self) -> Result<Attempts> {
        let statuses = self.codes.iter().map(|code| STATUSES.get(usize::from(*code)).copied());
        Ok(Attempts {
            tests: sums(self.test_gaps),
            statuses: statuses
                .collect::<Option<_>>()
                .ok_or_else(|| Error::encoding("an unknown status"))?,
            listed: sums(self.listed_gaps),
            ..Attempts::default()
        })
    }
}

fn gaps(ids: &[NameId]) -> Vec<NameId> {
    ids.iter().scan(0, |previous, id| Some(id - std::mem::replace(previous, *id))).collect()
}

fn sums(mut gaps: Vec<NameId>) -> Vec<NameId> {
    for index in 1..gaps.len() {
        gaps[index] += gaps[index - 1];
    }
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_status_survives() {
        let attempts = Attempts {
            tests: vec![0, 0, 1, 2, 70_000, 70_001, 70_001, 80_000, NameId::MAX],
            statuses: Status::ALL.to_vec(),
            listed: vec![3, 9],
            ..Attempts::default()
        };
        let blob = pack(&Statuses::of(&attempts)).unwrap();
        assert_eq!(unpack::<Statuses>(&blob).unwrap().into_attempts().unwrap(), attempts);
    }
}
