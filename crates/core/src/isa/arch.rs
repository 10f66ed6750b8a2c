use std::fmt;

use serde::{Deserialize, Serialize};

use super::table::normalize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Arch {
    X86_64,
    Aarch64,
    Riscv64,
    /// An arch that the tables do not describe, by its name in lower case.
    Other(String),
}

impl Arch {
    pub const KNOWN: [Self; 3] = [Self::X86_64, Self::Aarch64, Self::Riscv64];

    pub fn named(name: &str) -> Self {
        match normalize(name).as_str() {
            "x8664" | "amd64" | "x64" => Self::X86_64,
            "aarch64" | "arm64" => Self::Aarch64,
            "riscv64" | "rv64" | "riscv64gc" => Self::Riscv64,
            _ => Self::Other(name.trim().to_lowercase()),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
            Self::Riscv64 => "riscv64",
            Self::Other(name) => name,
        }
    }

    /// Whether a trace on Linux can hide this arch's features.
    pub fn can_be_masked(&self) -> bool {
        matches!(self, Self::X86_64 | Self::Aarch64)
    }

    /// The feature that every CPU of this arch has, whether or not it is listed.
    pub(super) fn baseline(&self) -> Option<&'static str> {
        match self {
            Self::X86_64 => Some("sse2"),
            Self::Aarch64 => Some("neon"),
            Self::Riscv64 | Self::Other(_) => None,
        }
    }
}

impl From<String> for Arch {
    fn from(name: String) -> Self {
        Self::named(&name)
    }
}

impl From<Arch> for String {
    fn from(arch: Arch) -> Self {
        arch.name().to_owned()
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
