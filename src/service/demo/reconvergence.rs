//! Targets that disagree on arrays, for two separate causes.

use itertools::Itertools;
use serde_json::{Value, json};

use super::sample::{Guide, Sample, upload};

pub static GUIDE: Guide = Guide {
    project: "sample-reconvergence",
    story: "Two shader tests on ten GPU targets. One compiler and one driver each have a bug, and the wrong array is \
            in the majority. There are only test results here, and no kernels.",
    data: "The runs are made up, after a table from LLVM's offload-test-suite.",
    tour: &[
        ("See the wrong arrays in the matrix", "/matrix"),
        ("Group the same results by machine", "/matrix?cols=machine"),
        (
            "See where an array goes wrong, and which label explains it",
            "/test?name=Feature%2FMaximalReconvergence%2Floop_peeling.test",
        ),
    ],
};

const SETTINGS: &str = r#"public = true

[lit_names]
"suite~clang" = "Clang"
"suite~warp" = "WARP"
"#;

type Buffer = [u32; 8];

const SUBGROUP: Buffer = [12, 13, 12, 13, 14, 7, 7, 7];
const SUBGROUP_WRONG: Buffer = [8, 9, 8, 9, 14, 7, 7, 7];
const PEELING: Buffer = [0, 1, 2, 3, 4, 5, 6, 7];

/// Each machine and suite, with the output of the two tests there, if it could run them.
const RUNS: [(&str, &str, Option<[Buffer; 2]>); 9] = [
    ("intel", "d3d12", Some([SUBGROUP, PEELING])),
    ("intel", "warp-d3d12", Some([SUBGROUP_WRONG, PEELING])),
    ("intel", "vk", None),
    ("intel", "clang-d3d12", Some([SUBGROUP_WRONG, [7; 8]])),
    ("intel", "clang-warp-d3d12", Some([SUBGROUP_WRONG, [3, 3, 3, 3, 7, 7, 7, 7]])),
    ("intel", "clang-vk", None),
    ("macos", "mtl", Some([SUBGROUP, PEELING])),
    ("macos", "clang-mtl", Some([SUBGROUP_WRONG, [7; 8]])),
    ("qc", "warp-d3d12", Some([SUBGROUP_WRONG, PEELING])),
];

pub fn sample() -> Sample {
    let job = |machine, suite, outcome, file| {
        let labels = [("label.machine", machine), ("label.suite", suite)];
        upload(
            &[
                ("commit", "b71e03d"),
                ("branch", "main"),
                labels[0],
                labels[1],
                ("outcome", outcome),
            ],
            file,
        )
    };
    let runs = RUNS.iter().map(|(machine, suite, got)| {
        job(*machine, *suite, "complete", Some(lit_json(suite, *got)))
    });
    let mut uploads: Vec<_> = runs.collect();
    uploads.push(job("qc", "clang-warp-d3d12", "build-error", None));
    Sample { settings: SETTINGS, ..Sample::new(&GUIDE, uploads) }
}

fn lit_json(suite: &str, got: Option<[Buffer; 2]>) -> Value {
    let test = |(index, (file, expected)): (usize, (&str, Buffer))| {
        let (code, output) = match got.map(|buffers| buffers[index]) {
            None => ("UNSUPPORTED", "Test requires the following unavailable features: VK_KHR_shader_maximal_reconvergence".into()),
            Some(got) if got == expected => ("PASS", String::new()),
            Some(got) => ("FAIL", format!("Test failed: Out\nExpected:\n{}Got:\n{}", yaml(expected), yaml(got))),
        };
        let name = format!("OffloadTest-{suite} :: Feature/MaximalReconvergence/{file}.test");
        json!({"name": name, "code": code, "output": output})
    };
    let tests = [("subgroup_uniform_control_flow", SUBGROUP), ("loop_peeling", PEELING)];
    json!({"__version__": [18, 1, 8], "tests": tests.into_iter().enumerate().map(test).collect_vec()})
}

fn yaml(buffer: Buffer) -> String {
    format!("---\nFormat: UInt32\nData: [ {} ]\n...\n", buffer.iter().format(", "))
}
