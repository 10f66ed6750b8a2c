//! Kernels that no machine of the fleet can run, and an emulator that proves one of them.

use serde_json::{Value, json};

use super::sample::{Guide, Sample, upload};

pub static GUIDE: Guide = Guide {
    project: "sample-mlas",
    story: "ONNX Runtime's math library on five Xeons. Every test passes, yet none of the five can run four of the \
            kernels. One job under Intel SDE proves one of the four. No job is traced, so the rest are unknown.",
    data: "The kernels' names and features are real. The runs are made up.",
    tour: &[
        ("See a matrix that is all green", "/matrix"),
        ("See the kernels that no machine can run, all the same", "/kernels?kernel_state=never"),
        ("See which features the fleet lacks, and the command that would close the gap", "/fleet"),
    ],
};

const CAST_KERNEL: &str = "MlasCastF16ToF32KernelAvx";
const TESTS: [&str; 8] = [
    "Activation.Erf",
    "Cast.F16ToF32",
    "Conv2d.Nchwc",
    "Pool2d.Maximum",
    "QGemm.S8S8",
    "QGemm.U8S8",
    "QGemm.U8U8",
    "SGemm.Packed",
];
const XEONS: [(&str, &str); 5] = [
    ("skx", "Skylake-SP"),
    ("clx", "Cascade Lake"),
    ("icx", "Ice Lake-SP"),
    ("spr", "Sapphire Rapids"),
    ("gnr", "Granite Rapids"),
];

pub fn sample() -> Sample {
    let job = |name, machine: (&'static str, &'static str), report| {
        let envelope = [
            ("commit", "4f2a9c1"),
            ("branch", "main"),
            ("label.backend", "mlas"),
            ("label.job", name),
            machine,
        ];
        upload(&envelope, Some(report))
    };
    let results: Vec<_> =
        TESTS.iter().map(|test| json!({"test": test, "status": "pass"})).collect();
    let mut uploads: Vec<_> = XEONS
        .iter()
        .map(|(name, cpu)| {
            job(*name, ("cpu", *cpu), json!({"results": results, "kernels": kernels()}))
        })
        .collect();
    let histogram = json!({
        "tool": "sde", "binary": "mlas_test", "tests": "Cast.*",
        "features": {"avx": 6410, "avxneconvert": 4220, "sse2": 59_257},
        "mnemonics": {"vcvtneeph2ps": 2110, "vcvtneoph2ps": 2110},
        "complete": ["features"],
    });
    let cast = json!({"results": [{"test": "Cast.F16ToF32", "status": "pass"}], "histograms": [histogram]});
    uploads.push(job("sde-srf", ("emulator", "sde -srf"), cast));
    Sample::new(&GUIDE, uploads)
}

fn kernels() -> Vec<Value> {
    let rows = include_str!("mlas-kernels.tsv").lines().filter_map(|line| line.split_once('\t'));
    let kernel = |(name, requires): (&str, &str)| {
        let witness: &[_] = if name == CAST_KERNEL { &["vcvtneeph2ps"] } else { &[] };
        let requires: Vec<_> = requires.split(',').collect();
        json!({"name": name, "binary": "mlas_test", "requires": requires, "witness": witness})
    };
    rows.map(kernel).collect()
}
