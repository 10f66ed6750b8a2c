//! A JIT's code on a pool of mixed CPUs, with a test that fails on one of them.

use serde_json::{Value, json};

use super::sample::{Guide, Sample, upload};

pub static GUIDE: Guide = Guide {
    project: "sample-jit",
    story: "A .NET library, whose one CI job gets a Zen 3 or an Ice Lake from a pool. One test looks flaky, but fails \
            exactly when the machine has AVX-512. A JIT has no binary to scan, so coverage is by feature and method.",
    data: "The library and its runs are made up.",
    tour: &[
        ("See the flake, and the condition that explains it", "/flakes"),
        ("See which CPU each of its runs got", "/test?name=TensorTests.SumOfHalves"),
        ("See the code that the JIT emitted, and that never executed", "/kernels"),
    ],
};

/// Each commit, and whether its run got the CPU with AVX-512.
const DRAWS: [(&str, bool); 10] = [
    ("1d07e4a", false),
    ("26b9f10", true),
    ("3c5a882", false),
    ("47e01bd", false),
    ("58d3c6f", true),
    ("6af2945", false),
    ("7b1c0e3", true),
    ("89e47d2", false),
    ("9f6053c", false),
    ("a04b7e8", true),
];

pub fn sample() -> Sample {
    let run = |(commit, has_avx512)| {
        let cpu = if has_avx512 { "Ice Lake-SP" } else { "Zen 3" };
        let envelope =
            [("commit", commit), ("branch", "main"), ("label.job", "linux-x64"), ("cpu", cpu)];
        upload(&envelope, Some(report(has_avx512)))
    };
    Sample::new(&GUIDE, DRAWS.map(run).into())
}

fn report(has_avx512: bool) -> Value {
    let mut histogram = json!({
        "tool": "trace", "binary": "dotnet-jit", "complete": ["emitted"],
        "emitted": {"avx2": 2, "fma": 1}, "features": {"avx2": 1, "fma": 0},
        "methods": {
            "Tensor::Sum": {"avx2": "executed"},
            "Tensor::MultiplyAdd": {"avx2": "executed", "fma": "not-executed"},
        },
    });
    let mut sum = json!({"test": "TensorTests.SumOfHalves", "status": "pass"});
    if has_avx512 {
        histogram["emitted"]["avx512f"] = 1.into();
        histogram["features"]["avx512f"] = 1.into();
        histogram["methods"]["Tensor::Sum"] = json!({"avx512f": "executed"});
        sum = json!({"test": sum["test"], "status": "fail", "observed": 2047.5, "expected": 2048});
    }
    let passes = |test| json!({"test": test, "status": "pass"});
    json!({
        "results": [sum, passes("TensorTests.Sum"), passes("TensorTests.MultiplyAdd")],
        "histograms": [histogram],
    })
}
