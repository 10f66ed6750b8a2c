//! A library that is swept at three ISA levels on each commit, and a pull request that is blocked.

use isacov_core::model::{BlockSet, ContentHash};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::sample::{Guide, Sample, upload};
use crate::service::Upload;

pub static GUIDE: Guide = Guide {
    project: "sample-codec",
    story: "Start here. A video codec runs its tests under isacov sweep, which repeats them on one machine at three ISA \
            levels. That finds an AVX2 instruction on the SSE path, a loop's tail that no test runs, a wrong AVX-512 \
            result, and a pull request that unhooks a kernel.",
    data: "The library and its runs are made up.",
    tour: &[
        ("See which kernels ran at each level, and how that changed", "/kernels"),
        ("See the loop's tail that no test runs", "/kernel?name=blend_avx2"),
        ("See the instruction that would crash an older CPU", "/leaks"),
        (
            "See where the AVX-512 result goes wrong, and the kernel to blame",
            "/test?name=Scale.Ramp",
        ),
        ("See why a pull request is blocked", "/compare?pr=7"),
    ],
};

const BINARY: &str = "libcodec.so";
const BLOCKS: usize = 8;
const COMMITS: [&str; 5] = ["0b3e5d1", "52c8a7f", "9d14f60", "c7a20be", "e61f9c4"];

struct Level {
    name: &'static str,
    /// The feature that its mask hides, with all that imply it.
    disabled: &'static str,
    /// The first commit at which CI ran it.
    since: usize,
}

/// From the highest down. Each runs the first variant of a family from its own index on.
const LEVELS: [Level; 3] = [
    Level { name: "host", disabled: "", since: 0 },
    Level { name: "x86-64-v3", disabled: "avx512f", since: 1 },
    Level { name: "x86-64-v2", disabled: "avx", since: 3 },
];

/// Each level's suffix of a kernel's name, its feature, and the kernel's first line.
const VARIANTS: [(&str, &str, usize); 3] =
    [("avx512", "avx512bw", 120), ("avx2", "avx2", 64), ("sse41", "sse4.1", 12)];

struct Family {
    name: &'static str,
    /// The first level that has a variant of it.
    highest: usize,
    /// Its test, and the commit that added that.
    test: Option<(&'static str, usize)>,
}

const FAMILIES: [Family; 7] = [
    Family { name: "blend", highest: 0, test: Some(("Blend.Half", 0)) },
    Family { name: "deblock", highest: 1, test: Some(("Deblock.Edge", 2)) },
    Family { name: "film_grain", highest: 1, test: None },
    Family { name: "idct", highest: 0, test: Some(("Idct.RoundTrip", 0)) },
    Family { name: "sad", highest: 0, test: Some(("Sad.Blocks", 0)) },
    Family { name: "scale", highest: 0, test: Some(("Scale.Ramp", 4)) },
    Family { name: "to_rgb", highest: 1, test: Some(("ToRgb.Bt709", 0)) },
];

pub fn sample() -> Sample {
    let sweep = |commit: usize, is_pull_request| {
        let levels = (0..LEVELS.len()).filter(move |level| LEVELS[*level].since <= commit);
        levels.map(move |level| Run { commit, level, is_pull_request }.upload())
    };
    let on_main = (0..COMMITS.len()).flat_map(|commit| sweep(commit, false));
    Sample {
        issues: &[("ToRgb.Bt2020", "https://tracker.example/codec/issues/41")],
        ..Sample::new(&GUIDE, on_main.chain(sweep(COMMITS.len() - 1, true)).collect())
    }
}

/// One level of one sweep.
struct Run {
    commit: usize,
    level: usize,
    /// Whether this is the pull request on top of that commit.
    is_pull_request: bool,
}

impl Run {
    fn upload(&self) -> Upload {
        let level = &LEVELS[self.level];
        let [commit, git_ref] = match self.is_pull_request {
            true => [("commit", "f3d8b26"), ("pr", "7")],
            false => [("commit", COMMITS[self.commit]), ("branch", "main")],
        };
        let kernels = FAMILIES.iter().flat_map(|family| {
            (family.highest..VARIANTS.len()).map(|variant| kernel(family, variant))
        });
        let mut report = json!({
            "machine": {"cpu": "Zen 4"},
            "results": self.results(),
            "kernels": kernels.collect_vec(),
            "sources": {"src/blend.c": blend_source()},
            "histograms": self.traces(),
        });
        if !level.disabled.is_empty() {
            report["machine"]["disabled"] = json!([level.disabled]);
            report["machine"]["facts"] = json!({"cpuid_mask": "faulting"});
        }
        if level.disabled == "avx" {
            report["leaks"] = json!([{
                "binary": BINARY, "function": "pad_edges", "address": "4a1c", "feature": "avx2",
                "mnemonic": "vpbroadcastb", "file": "src/edges.c", "line": 31,
            }]);
        }
        upload(&[commit, git_ref, ("label.as", level.name)], Some(report))
    }

    fn tested_families(&self) -> impl Iterator<Item = (&'static Family, &'static str)> {
        FAMILIES.iter().filter_map(|family| {
            let (test, _) = family.test.filter(|(_, since)| *since <= self.commit)?;
            Some((family, test))
        })
    }

    fn results(&self) -> Vec<Value> {
        let result = |(family, test): (&Family, &str)| {
            if family.name != "scale" {
                return json!({"test": test, "status": "pass"});
            }
            // The AVX-512 variant saturates the upper half of the register as if it were signed.
            let is_wrong = self.level == 0;
            let expected = (0..32).map(|lane| 8 * lane).collect_vec();
            let observed =
                expected.iter().map(|value| if is_wrong { 127.min(*value) } else { *value });
            let status = if is_wrong { "fail" } else { "pass" };
            json!({"test": test, "status": status, "type": "u8", "observed": observed.collect_vec(), "expected": expected})
        };
        let others = [
            json!({"test": "FilmGrain.Noise", "status": "skip", "message": "set CODEC_TEST_CLIPS to run it"}),
            json!({"test": "ToRgb.Bt2020", "status": "fail", "message": "Bt2020 is not implemented"}),
        ];
        self.tested_families().map(result).chain(others).collect()
    }

    /// As with `--per-test`: one for the whole job, and one for each test.
    fn traces(&self) -> Vec<Value> {
        let of_tests = self.tested_families().map(|(family, test)| {
            let mut trace = self.trace([family]);
            trace["tests"] = json!(test);
            trace
        });
        let whole = self.trace(self.tested_families().map(|(family, _)| family));
        std::iter::once(whole).chain(of_tests).collect()
    }

    fn trace(&self, families: impl IntoIterator<Item = &'static Family>) -> Value {
        let (mut kernels, mut blocks) = (Map::new(), Map::new());
        for family in families {
            let mut variant = self.level.max(family.highest);
            // The pull request breaks the dispatcher, which then passes over the AVX2 variant.
            if self.is_pull_request && (family.name, variant) == ("idct", 1) {
                variant += 1;
            }
            let (suffix, feature, _) = VARIANTS[variant];
            let name = format!("{}_{suffix}", family.name);
            let missed: &[usize] = match name.as_str() {
                "blend_avx2" => &[5, 6],
                "deblock_avx2" | "deblock_sse41" => &[2, 3, 4, 6],
                _ => &[],
            };
            let executed =
                BlockSet::of(BLOCKS, (0..BLOCKS).filter(|block| !missed.contains(block)));
            blocks.insert(
                name.clone(),
                json!({"fingerprint": ContentHash::of(&name), "executed": executed}),
            );
            kernels.insert(name, json!({feature: 1}));
        }
        json!({"tool": "trace", "binary": BINARY, "kernels": kernels, "blocks": blocks, "complete": ["kernels"]})
    }
}

/// Declares a kernel, each of whose blocks is one line.
fn kernel(family: &Family, variant: usize) -> Value {
    let (suffix, feature, line) = VARIANTS[variant];
    let (name, file) = (format!("{}_{suffix}", family.name), format!("src/{}.c", family.name));
    let lines: Map<_, _> =
        (0..BLOCKS).map(|block| ((line + block).to_string(), json!([block]))).collect();
    json!({
        "name": name, "binary": BINARY, "uses": [feature], "file": file, "line": line,
        "blocks": {
            "fingerprint": ContentHash::of(&name),
            "ranges": (0..BLOCKS).map(|block| [32 * block, 32]).collect_vec(),
            "vector": BlockSet::of(BLOCKS, 1..BLOCKS - 1),
            "lines": {file.as_str(): lines},
        },
    })
}

/// The one source file that the sample shows. Each variant has a line for each of its blocks.
fn blend_source() -> Value {
    let mut text = String::new();
    for ((suffix, _, line), (prefix, bytes)) in
        VARIANTS.into_iter().zip([("_mm512", 64), ("_mm256", 32), ("_mm", 16)]).rev()
    {
        text += &"\n".repeat(line - 1 - text.lines().count());
        text += &format!(
            "void blend_{suffix}(uint8_t *dst, const uint8_t *src, size_t n) {{
  size_t i = 0;
  for (; i + {bytes} <= n; i += {bytes})
    store(dst + i, {prefix}_avg_epu8(load(dst + i), load(src + i)));
  if (i == n) return;
  vector tail = {prefix}_avg_epu8(load_part(dst + i, n - i), load_part(src + i, n - i));
  store_part(dst + i, tail, n - i);
}}
"
        );
    }
    json!({"digest": ContentHash::of(&text), "text": text})
}
