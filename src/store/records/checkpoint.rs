//! All rollups of the default branch as of one commit. Like them, it is derived, and is ignored if it
//! is of another version.

use std::sync::Arc;

use isacov_core::model::evidence::{Catalog, Evidence, Rollups};
use isacov_core::model::{Header, ReportId};

use super::format::Blob;
use super::rollup::{self, Derived};
use crate::store::Result;

const V1: Blob = Blob::Postcard { version: 1 };

/// Encoded rollups, each with the id of the report that describes it.
type RollupsV1 = Vec<(i64, Vec<u8>)>;

pub struct Checkpoint {
    pub evidence: Vec<(ReportId, Evidence)>,
    pub catalogs: Vec<(ReportId, Catalog)>,
}

pub fn encode(rollups: &Rollups) -> Result<Vec<u8>> {
    V1.encode(&[encode_all(&rollups.evidence)?, encode_all(&rollups.catalogs)?])
}

pub fn decode(blob: &[u8]) -> Option<Checkpoint> {
    let [evidence, catalogs] = V1.decode(blob).ok()?;
    Some(Checkpoint { evidence: decode_all(evidence)?, catalogs: decode_all(catalogs)? })
}

fn encode_all<R: Derived>(rollups: &[(Header, Arc<R>)]) -> Result<RollupsV1> {
    rollups.iter().map(|(header, body)| Ok((header.id.0, rollup::encode(&**body)?))).collect()
}

fn decode_all<R: Derived>(records: RollupsV1) -> Option<Vec<(ReportId, R)>> {
    records
        .into_iter()
        .map(|(id, body)| Some((ReportId(id), rollup::decode(&body).ok()?)))
        .collect()
}
