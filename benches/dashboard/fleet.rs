//! A large project's uploads: 5 systems × 2 compilers × 5 CPUs, each with 100,000 tests and 10,000 kernels.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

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
    let job = Job {
        commit: number / TARGETS,
        system: number % TARGETS / 10,
        compiler: number / 5 % 2,
        cpu: number % 5,
    };
    let (cpu, isa, _) = CPUS[job.cpu];
    let query = format!(
        "commit=c{:03}&branch=main&cpu={cpu}&label.os={}&label.compiler={}&label.runner={cpu}&label.isa={isa}",
        job.commit,
        SYSTEMS[job.system],
        ["clang", "gcc"][job.compiler],
    );
    let form = Form::new()
        .text("results.xml", job.junit(tests))
        .text("trace.json", job.trace(FAMILIES * tests / TESTS));
    server.request("POST", &format!("/api/v1/projects/{project}/reports?{query}")).multipart(form)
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
    fn trace(self, families: usize) -> String {
        let kernels = (0..families).flat_map(|family| {
            VARIANTS.iter().enumerate().map(move |(variant, feature)| {
                let code = random((family, variant, self.system, (self.commit + family) / 100), usize::MAX);
                let name = kernel_name(family, variant);
                format!(r#"{{"name":"{name}","binary":"libops.so","uses":["sse2","{feature}"],"fingerprint":"{code:016x}"}}"#)
            })
        });
        let variant = CPUS[self.cpu].2;
        let entered = (0..families).filter(|family| family % 5 != 0);
        let entered: Value = entered
            .map(|family| (kernel_name(family, variant), json!({"sse2": 1, VARIANTS[variant]: 1})))
            .collect();
        let histogram = json!({"tool": "trace", "binary": "libops.so", "kernels": entered, "complete": ["kernels"]});
        format!(
            r#"{{"kernels":[{}],"histograms":[{histogram}]}}"#,
            kernels.collect::<Vec<_>>().join(",")
        )
    }
}
