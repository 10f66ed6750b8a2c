//! The variables that make each runtime write a dump, and let its code be watched.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use isacov_core::isa::jit::Runtime;
use tempfile::TempDir;

const NODE_OPTIONS: &str = "NODE_OPTIONS";
const NODE_FLAG: &str = "--perf-prof";
/// Node writes its dump to the working directory, so only a command that is about Node gets the flag.
const NODE_COMMANDS: [&str; 6] = ["node", "nodejs", "npm", "npx", "pnpm", "yarn"];

const SWITCHES: [(Runtime, &str, &str); 5] = [
    // Otherwise its code is in memory that no debugger can write.
    (Runtime::Dotnet, "DOTNET_EnableWriteXorExecute", "0"),
    (Runtime::Dotnet, "DOTNET_PerfMapEnabled", "2"),
    (Runtime::Dotnet, "DOTNET_PerfMapShowOptimizationTiers", "1"),
    // This leaves stubs out. .NET 10 fails to write the first of them, and then drops the dump.
    (Runtime::Dotnet, "DOTNET_PerfMapStubGranularity", "4"),
    (Runtime::Onednn, "ONEDNN_JIT_PROFILE", "4"),
];

pub struct Variables {
    folder: TempDir,
    /// The value of `NODE_OPTIONS`, if the trace has to add its flag.
    node_options: Option<String>,
}

impl Variables {
    pub fn new(command: &[OsString]) -> Result<Self> {
        let words = crate::after_assignments(command);
        let program = words.first().and_then(|program| Path::new(program).file_name());
        let environment = crate::Environment::of_process().with_assignments(command);
        let options = environment.get(NODE_OPTIONS).unwrap_or_default();
        let has_flag =
            options.split(' ').any(|it| it == NODE_FLAG) || words.contains(&NODE_FLAG.into());
        let needs_flag =
            !has_flag && NODE_COMMANDS.iter().any(|name| program == Some(name.as_ref()));
        let folder = tempfile::Builder::new().prefix("isacov-jit-").tempdir();
        let variables = Self {
            folder: folder.context("cannot make a folder for the dumps")?,
            node_options: needs_flag.then(|| format!("{options} {NODE_FLAG}").trim().to_owned()),
        };
        std::fs::create_dir(variables.dotnet_folder())?;
        Ok(variables)
    }

    pub fn dotnet_folder(&self) -> PathBuf {
        self.folder.path().join("dotnet")
    }

    /// Returns the folder in which oneDNN and perf's agent for Java make one for each process.
    pub fn shared_folder(&self) -> PathBuf {
        self.folder.path().join(".debug/jit")
    }

    /// Whether Node's dumps are the trace's to remove.
    pub fn sets_node_flag(&self) -> bool {
        self.node_options.is_some()
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, String)> {
        let node = self.node_options.clone().map(|options| (NODE_OPTIONS, options));
        [Runtime::Dotnet, Runtime::Onednn]
            .into_iter()
            .flat_map(|runtime| self.of(runtime))
            .chain(node)
    }

    fn of(&self, runtime: Runtime) -> impl Iterator<Item = (&'static str, String)> {
        let (name, folder) = match runtime {
            Runtime::Dotnet => ("DOTNET_PerfMapJitDumpPath", self.dotnet_folder()),
            _ => ("JITDUMPDIR", self.folder.path().to_owned()),
        };
        let switches = self.facts(runtime).map(|(name, value)| (name, value.to_owned()));
        switches.chain([(name, folder.display().to_string())])
    }

    /// Returns the switches that were set for a runtime, without the folder, which differs each time.
    pub fn facts(&self, runtime: Runtime) -> impl Iterator<Item = (&'static str, &'static str)> {
        let node = self.sets_node_flag().then_some((Runtime::Node, NODE_OPTIONS, NODE_FLAG));
        let switches =
            SWITCHES.into_iter().chain(node).filter(move |(owner, ..)| *owner == runtime);
        switches.map(|(_, name, value)| (name, value))
    }

    /// Returns a variable that a process should have for a runtime, and that is not among its `NAME=VALUE`s.
    pub fn missing(&self, runtime: Runtime, actual: &[String]) -> Option<&'static str> {
        let mut wanted = self.of(runtime);
        wanted
            .find(|(name, value)| !actual.contains(&format!("{name}={value}")))
            .map(|(name, _)| name)
    }
}
