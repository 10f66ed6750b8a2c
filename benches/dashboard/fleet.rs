//! A large project's uploads: 5 systems × 2 compilers × 5 CPUs, each with 100,000 tests and 10,000 kernels.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use reqwest::blocking::RequestBuilder;
use reqwest::blocking::multipart::Form;
use serde_json::{Value, json};

use crate::server::Server;

pub const TARGETS: usize = 50;
pub const TESTS: usize = 100_000;
pub const KERNELS: usize = FAMILIES * VARIANTS.len();

const FAMILIES: usize = 1250;
const VARIANTS: [&str; 8] =
    ["sse2", "sse4.1", "avx", "avx2", "avx512f", "avx512vnni", "amx-int8", "avxvnniint8"];
const SYSTEMS: [&str; 5] = ["alpine", "debian", "fedora", "freebsd", "windows"];
/// Each with its `isa` label, and the variant that its dispatcher picks.
const CPUS: [(&str, &str, usize); 5] = [
    ("sandybridge", "avx", 2),
    ("haswell", "avx2", 3),
    ("zen3", "avx2", 3),
    ("skylake-sp", "avx512f", 4),
    ("sapphirerapids", "amx-int8", 6),
];
/// The kernels that each job enters.
pub const ENTERED: usize = FAMILIES / 5 * 4;
/// The blocks of each kernel, about as many as OpenBLAS's have on average.
const BLOCKS: usize = 48;
const SUITE: usize = 50;
const INCIDENTS: usize = 80;

/// The same for the same `seed`, on every run.
pub fn random(seed: impl Hash, below: usize) -> usize {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    hasher.finish() as usize % below
}

/// The uploads of a project are numbered commit by commit.
#[derive(Clone, Copy)]
struct Job {
    commit: usize,
    system: usize,
    compiler: usize,
    cpu: usize,
}

pub fn upload(server: &Server, project: &str, number: usize, tests: usize) -> RequestBuilder {
    let job = Job::numbered(number);
    job.request(server, project).multipart(job.files(tests))
}

/// Like [`upload`], for a pull request of its own.
pub fn upload_pull_request(server: &Server, number: usize, tests: usize) -> RequestBuilder {
    let job = Job::numbered(number);
    let query = format!("commit=p{number}&pr={number}&{}", job.labels());
    server.request("POST", &format!("reports?{query}")).multipart(job.files(tests))
}

/// Returns the number of kernels in the uploads of so many tests.
pub fn kernels_with(tests: usize) -> usize {
    FAMILIES * tests / TESTS * VARIANTS.len()
}

/// Like [`upload`], with all kernels and few tests.
pub fn upload_trace(
    server: &Server,
    project: &str,
    number: usize,
    with_blocks: bool,
) -> RequestBuilder {
    let job = Job::numbered(number);
    let form = Form::new()
        .text("results.xml", job.junit(SUITE))
        .text("trace.json", job.trace(FAMILIES, with_blocks));
    job.request(server, project).multipart(form)
}

pub fn suite_name(suite: usize) -> String {
    let area = ["arithmetic", "conversion", "convolution", "gemm", "reduction"][suite % 5];
    format!("ops.{area}.Group{}Variant{suite}Test", suite / 40)
}

pub fn case_name(test: usize) -> String {
    format!(
        "{}_{}x{}_case{test}",
        ["f16", "bf16", "f32", "i8", "u8"][test % 5],
        1 << (test % 7),
        test % 61
    )
}

pub fn kernel_name(family: usize, variant: usize) -> String {
    format!("ops::kernel{family}_packed_{}", VARIANTS[variant].replace(['.', '-'], ""))
}

impl Job {
    fn numbered(number: usize) -> Self {
        Self {
            commit: number / TARGETS,
            system: number % TARGETS / 10,
            compiler: number / 5 % 2,
            cpu: number % 5,
        }
    }

    fn labels(self) -> String {
        let (cpu, isa, _) = CPUS[self.cpu];
        let (os, compiler) = (SYSTEMS[self.system], ["clang", "gcc"][self.compiler]);
        format!(
            "cpu={cpu}&label.os={os}&label.compiler={compiler}&label.runner={cpu}&label.isa={isa}"
        )
    }

    fn request(self, server: &Server, project: &str) -> RequestBuilder {
        let query = format!("commit=c{:03}&branch=main&{}", self.commit, self.labels());
        server.request("POST", &format!("/api/v1/projects/{project}/reports?{query}"))
    }

    fn files(self, tests: usize) -> Form {
        Form::new()
            .text("results.xml", self.junit(tests))
            .text("trace.json", self.trace(FAMILIES * tests / TESTS, false))
    }

    /// Each incident breaks half of a suite on some targets. A quarter of them begin at a later commit.
    fn is_hit_by(self, incident: usize) -> bool {
        let (system, cpu) = (self.system == incident / 4 % 5, self.cpu >= 3);
        let begins = if incident % 16 < 4 { random(incident, 20) } else { 0 };
        self.commit >= begins && [system, cpu, self.compiler == 0, system && cpu][incident % 4]
    }

    /// Beside the incidents, 3 in 100 tests are skipped, and 1 in 10,000 times out by chance.
    fn junit(self, tests: usize) -> String {
        let mut xml =
            String::from("<?xml version=\"1.0\"?>\n<testsuites><testsuite name=\"ops\">\n");
        let spacing = TESTS / SUITE / INCIDENTS;
        for suite in 0..tests / SUITE {
            let (name, is_broken) = (
                suite_name(suite),
                suite.is_multiple_of(spacing) && self.is_hit_by(suite / spacing),
            );
            for test in suite * SUITE..(suite + 1) * SUITE {
                let chance =
                    random((test, self.commit, self.system, self.compiler, self.cpu), 10_000);
                _ = write!(
                    xml,
                    r#"<testcase classname="{name}" name="{}" time="0.{:03}""#,
                    case_name(test),
                    test % 300 + chance % 40
                );
                _ = if is_broken && test.is_multiple_of(2) {
                    let lanes = |last| format!("{{ 12, 13, {test}, 13, 14, 7, 7, {last} }}");
                    let (actual, expected) = (lanes(self.compiler), lanes(7));
                    writeln!(
                        xml,
                        "><failure>ops_test.cc:{suite}\nExpected equality of these values:\n  actual\n    Which is: {actual}\n  \
                         expected\n    Which is: {expected}</failure></testcase>"
                    )
                } else if random((test, self.cpu / 3), 33) == 0 {
                    writeln!(
                        xml,
                        r#"><skipped message="this shape is not supported on this CPU"/></testcase>"#
                    )
                } else if chance == 0 {
                    writeln!(xml, "><failure>timed out after 60 s</failure></testcase>")
                } else {
                    writeln!(xml, "/>")
                };
            }
        }
        xml + "</testsuite></testsuites>\n"
    }

    /// Each system has its own build, and each commit changes 1 in 100 kernels. Tests reach 4 in 5 families.
    fn trace(self, families: usize, with_blocks: bool) -> String {
        let code = |family, variant| {
            format!(
                "{:016x}",
                random((family, variant, self.system, (self.commit + family) / 100), usize::MAX)
            )
        };
        let ranges = json!(Vec::from_iter((0..BLOCKS).map(|block| [64 * block, 60])));
        let lines: Value = (0..BLOCKS / 2)
            .map(|line| ((line + 1).to_string(), json!([line, line + BLOCKS / 2])))
            .collect();
        let (ranges, lines) = (ranges.to_string(), lines.to_string());
        let kernels = (0..families).cartesian_product(VARIANTS.iter().enumerate()).map(|(family, (variant, feature))| {
            let (name, code) = (kernel_name(family, variant), code(family, variant));
            let blocks = with_blocks.then(|| {
                let (vector, file) = (bitmap(&code), format!("ops/{family}/{variant}.cc"));
                format!(r#","blocks":{{"fingerprint":"{code}","ranges":{ranges},"vector":"{vector}","lines":{{"{file}":{lines}}}}}"#)
            });
            let blocks = blocks.unwrap_or_default();
            format!(r#"{{"name":"{name}","binary":"libops.so","uses":["sse2","{feature}"],"fingerprint":"{code}"{blocks}}}"#)
        });
        let variant = CPUS[self.cpu].2;
        let for_entered = |entry: &dyn Fn(usize) -> Value| -> Value {
            let entered = (0..families).filter(|family| family % 5 != 0);
            entered.map(|family| (kernel_name(family, variant), entry(family))).collect()
        };
        let entered = for_entered(&|_| json!({"sse2": 1, VARIANTS[variant]: 1}));
        let mut histogram = json!({"tool": "trace", "binary": "libops.so", "kernels": entered, "complete": ["kernels"]});
        if with_blocks {
            histogram["blocks"] = for_entered(
                &|family| json!({"fingerprint": code(family, variant), "executed": bitmap((family, self.cpu))}),
            );
        }
        format!(r#"{{"kernels":[{}],"histograms":[{histogram}]}}"#, kernels.format(","))
    }
}

fn bitmap(seed: impl Hash) -> String {
    format!("{:01$x}", random(seed, 1 << BLOCKS), BLOCKS / 4)
}
