//! Features, CPUs, emulators and libraries' switches, from the tables in `tables/`.

mod arch;
mod cpu;
pub mod dotnet;
mod emulator;
mod emulator_command;
mod family;
mod feature;
mod feature_set;
pub mod jit;
mod level;
mod library;
mod mask;
mod mask_level;
mod masking;
mod qemu_cpu;
mod table;
mod vector_length;
pub mod xed;

pub use arch::Arch;
pub use cpu::Cpu;
pub use emulator::{Emulator, Guest};
pub use emulator_command::EmulatorCommand;
pub use family::{VariantName, family};
pub use feature::Feature;
pub use feature_set::FeatureSet;
pub use library::{Library, NUMPY_SWITCH, Setting};
pub use mask::Mask;
pub use mask_level::{HostLevel, LEVEL_LABEL, LevelRange, MaskLevel};
pub use masking::{MASK_FACT, MaskError, MaskTarget, is_realistic, ladder, masked_features};
pub use qemu_cpu::{QemuCpu, STREAMING_VECTOR_BITS, VECTOR_BITS};
pub use vector_length::{LengthError, OfferedLengths, Scalable, VectorLengths};
