use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::Arch;
use super::table::{self, list, normalize};

/// An ISA extension or capability. Known ones sort as the table does, older features first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Feature(Identity);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Identity {
    /// The first row of the table with this name.
    Known(usize),
    Unknown(Arc<str>),
}

/// A row of `features.tsv`. A few names, such as `aes`, have a row for each of two arches.
pub(super) struct Row {
    pub arch: Arch,
    pub name: &'static str,
    title: &'static str,
    implies: &'static str,
    aliases: &'static str,
    pub xed_sets: &'static str,
    pub xed_extensions: &'static str,
    pub qemu: &'static str,
    own_code: bool,
}

pub(super) static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    table::rows(include_str!("tables/features.tsv"))
        .map(|[arch, name, title, implies, aliases, xed_sets, xed_extensions, qemu, own_code]| {
            Row {
                arch: Arch::named(arch),
                name,
                title,
                implies,
                aliases,
                xed_sets,
                xed_extensions,
                qemu,
                own_code: own_code == "yes",
            }
        })
        .collect()
});

static BY_NAME: LazyLock<HashMap<String, usize>> = LazyLock::new(|| {
    let mut index = HashMap::new();
    for (position, row) in ROWS.iter().enumerate() {
        let first = *index.entry(normalize(row.name)).or_insert(position);
        index.extend(list(row.aliases).map(|alias| (normalize(alias), first)));
    }
    index
});

/// A feature on one arch.
struct Definition {
    row: &'static Row,
    /// The features that it implies directly.
    implies: Vec<Feature>,
}

/// For each row, the definitions of its name on every arch.
static DEFINITIONS: LazyLock<Vec<Vec<Definition>>> = LazyLock::new(|| {
    let define = |row: &'static Row| Definition {
        row,
        implies: list(row.implies).map(Feature::named).collect(),
    };
    ROWS.iter()
        .map(|first| ROWS.iter().filter(|row| row.name == first.name).map(define).collect())
        .collect()
});

impl Feature {
    /// The feature with this name or alias. An unknown name is kept, in lower case.
    pub fn named(name: &str) -> Self {
        // Most names are in their normal form already.
        Self(match BY_NAME.get(name).or_else(|| BY_NAME.get(&normalize(name))) {
            Some(&position) => Identity::Known(position),
            None => Identity::Unknown(name.trim().to_lowercase().into()),
        })
    }

    pub fn name(&self) -> &str {
        match &self.0 {
            Identity::Known(position) => ROWS[*position].name,
            Identity::Unknown(name) => name,
        }
    }

    /// The name as its vendor writes it.
    pub fn title(&self) -> &str {
        self.definitions().first().map_or(self.name(), |definition| definition.row.title)
    }

    pub fn is_known(&self) -> bool {
        matches!(self.0, Identity::Known(_))
    }

    /// Whether any instruction belongs to this feature. AVX10.1 only bundles other features, so it
    /// is absent from every histogram, whatever ran.
    pub fn has_instructions(&self) -> bool {
        self.definitions().iter().all(|definition| definition.row.own_code)
    }

    /// The feature's arch, unless two arches share the name.
    pub fn arch(&self) -> Option<&'static Arch> {
        match self.definitions() {
            [only] => Some(&only.row.arch),
            _ => None,
        }
    }

    pub(super) fn row(&self, arch: &Arch) -> Option<&'static Row> {
        self.definitions().iter().map(|definition| definition.row).find(|row| row.arch == *arch)
    }

    pub(super) fn directly_implies(&self, arch: Option<&Arch>) -> &'static [Self] {
        match self.definitions() {
            [only] => &only.implies,
            shared => shared
                .iter()
                .find(|definition| Some(&definition.row.arch) == arch)
                .map_or(&[], |definition| &definition.implies),
        }
    }

    fn definitions(&self) -> &'static [Definition] {
        match self.0 {
            Identity::Known(position) => &DEFINITIONS[position],
            Identity::Unknown(_) => &[],
        }
    }
}

impl From<String> for Feature {
    fn from(name: String) -> Self {
        Self::named(&name)
    }
}

impl From<Feature> for String {
    fn from(feature: Feature) -> Self {
        feature.name().to_owned()
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_are_aliases() {
        for (alias, name) in [
            ("AVX-VNNI-INT8", "avxvnniint8"),
            ("avx_ne_convert", "avxneconvert"),
            ("AMX_INT8", "amx-int8"),
            ("sse4_1", "sse4.1"),
            ("pni", "sse3"),
            ("+dotprod", "dotprod"),
            ("asimddp", "dotprod"),
            ("Avx10v2", "avx10.2"),
            (" DXIL-1-10", "dxil-1-10"),
        ] {
            assert_eq!(Feature::named(alias).name(), name);
        }
    }

    #[test]
    fn every_name_in_the_table_leads_to_its_own_row() {
        for row in ROWS.iter() {
            for name in list(row.aliases).chain([row.name]) {
                assert_eq!(Feature::named(name).name(), row.name);
            }
            for implied in list(row.implies) {
                assert!(Feature::named(implied).row(&row.arch).is_some(), "{implied}");
            }
        }
    }
}
