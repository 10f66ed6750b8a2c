//! Random projects: the files of a base and of a head, and settings.

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

use super::Folder;

const VARIANTS: [&str; 5] = ["sse2", "sse4.1", "avx2", "avx512f", "amx-int8"];
/// Each CPU, with the number of variants that it can run.
const CPUS: [(&str, usize); 4] = [("nehalem", 2), ("zen3", 3), ("zen4", 4), ("sapphirerapids", 5)];
const SETTINGS: [&str; 8] = [
    "[[tolerance]]\ntests = 'Value*'\nabs = 1",
    "[[claim]]\ntests = 'Sum.*'\nkernels = 'sum_avx2'",
    "[[claim]]\ntests = 'Dot.*'\nfeature = 'avx512f'",
    "[[kernel]]\nname = 'max_avx2'\nignore = true",
    "[[kernel]]\nname = 'dot_*'\nmust_run = 'vector'",
    "[[kernel]]\nname = 'sum_*'\nwaive = 'soon'\nuntil = 2999-01-01",
    "[[leak]]\nfunction = 'dot_*'\nwaive = 'soon'\nuntil = 2999-01-01",
    "[[label_from_name]]\npattern = '/(?<lanes>[0-9]+)$'",
];

pub struct Project {
    pub settings: String,
    pub base: Vec<Value>,
    pub head: Vec<Value>,
}

/// Makes the same choices for both commits, but for a few in the head.
struct Chooser {
    shared: Rng,
    changes: Option<Rng>,
}

impl Chooser {
    fn below(&mut self, limit: usize) -> usize {
        let choice = self.shared.u32(..) as usize % limit;
        let changes = self.changes.as_mut();
        changes
            .and_then(|changes| (changes.u8(..25) == 0).then(|| changes.usize(..limit)))
            .unwrap_or(choice)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    /// Returns a chooser for a part, so that a change in it does not shift the choices after it.
    fn fork(&mut self) -> Self {
        Self { shared: self.shared.fork(), changes: self.changes.as_mut().map(Rng::fork) }
    }
}

struct Kernel {
    name: String,
    family: &'static str,
    variant: usize,
    fingerprint: String,
    line: usize,
}

impl Project {
    pub fn generate(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let rules = SETTINGS.iter().filter(|_| random.u8(..3) == 0).join("\n");
        let side =
            |commit, changes| reports(commit, &mut Chooser { shared: random.clone(), changes });
        Self {
            settings: format!("watch = ['apxf']\n{rules}\n"),
            base: side("c1", None),
            head: side("c2", Some(Rng::with_seed(!seed))),
        }
    }

    /// Writes `base/`, `head/` and `isacov.toml`. The files' names are in the order of their reports.
    pub(super) fn write_to(&self, folder: &Folder) {
        folder.write("isacov.toml", &self.settings);
        for (side, reports) in [("base", &self.base), ("head", &self.head)] {
            for (index, report) in reports.iter().enumerate() {
                folder.write(&format!("{side}/{index:02}.json"), report);
            }
        }
    }
}

fn reports(commit: &str, choose: &mut Chooser) -> Vec<Value> {
    let kernels = ["sum", "dot", "max"].into_iter().cartesian_product(0..VARIANTS.len());
    let kernels = kernels.filter_map(|(family, variant)| {
        let name = format!("{family}_{}", VARIANTS[variant].replace(['.', '-'], ""));
        let fingerprint = format!("{:x}{variant}{}", family.as_bytes()[0], choose.below(4));
        let line = 100 * variant + 1 + choose.below(3);
        (!choose.one_in(5)).then_some(Kernel { name, family, variant, fingerprint, line })
    });
    let mut kernels = kernels.collect_vec();
    if choose.one_in(2) && choose.changes.is_some() {
        // The head adds a kernel, which most jobs pass over for a newer one.
        let (name, fingerprint) = ("max_tail_sse2".to_owned(), "ff".to_owned());
        let first_of_family = kernels.partition_point(|kernel| kernel.family != "max");
        let added = Kernel { name, family: "max", variant: 0, fingerprint, line: 900 };
        kernels.insert(first_of_family, added);
    }

    // Only a fleet whose every job is traced in full can prove that a new kernel never ran.
    let is_fully_traced = choose.one_in(3);
    let mut reports = Vec::new();
    for job in 0..5 {
        let mut choose = choose.fork();
        if choose.one_in(5) && job > 0 {
            continue;
        }
        let (cpu, variants) = CPUS[choose.below(CPUS.len())];
        let is_masked = choose.one_in(3) && variants > 2;
        let compiler = ["gcc", "clang"][job % 2];
        let mut envelope = json!({
            "commit": commit,
            "source_url": "https://example.com/{commit}/{file}#L{line}",
            "labels": {"job": job.to_string(), "compiler": compiler},
            "machine": {"cpu": cpu, "disabled": if is_masked { vec!["avx"] } else { Vec::new() }},
        });
        match choose.below(12) {
            0 => envelope["mode"] = json!("emulated"),
            1 => envelope["mode"] = json!("compile-only"),
            2 => envelope["outcome"] = json!("crashed"),
            3 => envelope["labels"]["isa"] = json!("avx512f"),
            4 => envelope["machine"] = json!({}),
            _ => {}
        }
        // A second report is a retry or a shard, and a shard may be missing.
        let (count, is_sharded) = (1 + usize::from(choose.one_in(3)), choose.one_in(5));
        for index in 0..count {
            let (mut choose, mut report) = (choose.fork(), envelope.clone());
            report["started_at"] =
                json!(format!("2025-01-0{}T10:{:02}:00Z", &commit[1..], reports.len()));
            report["shard"] = json!(is_sharded.then(|| format!("{}/2", index + 1)));
            report["results"] = results(&mut choose.fork(), compiler);
            if !choose.one_in(6) || is_fully_traced {
                let runnable = if is_masked { 2 } else { variants };
                add_trace(&mut report, &mut choose, &kernels, runnable, is_masked);
                if is_fully_traced {
                    report["histograms"][0]["complete"] = json!(["kernels"]);
                }
            }
            reports.push(report);
        }
    }
    reports
}

fn results(choose: &mut Chooser, compiler: &str) -> Value {
    let tests = ["Sum.Odd", "Sum.Even", "Dot.Lanes/4", "Dot.Lanes/8", "Value.Estimate", "Amx.Tile"];
    let result = |test: &str| {
        let (choice, value) = (choose.below(14), choose.below(3));
        let status = match choice {
            _ if test == "Amx.Tile" => "skip",
            _ if test == "Sum.Odd" && compiler == "clang" => "fail",
            0 => "fail",
            1 => "xfail",
            2 => "unsupported",
            3 => return None,
            _ => "pass",
        };
        let mut result = json!({"test": test, "status": status});
        match test {
            "Value.Estimate" => result["observed"] = json!([1, value]),
            "Dot.Lanes/8" => result["requires"] = json!(["avx2"]),
            _ => {}
        }
        Some(result)
    };
    tests.into_iter().filter_map(result).collect()
}

/// Runs the newest variant of each family that is among the `runnable` ones.
fn add_trace(
    report: &mut Value,
    choose: &mut Chooser,
    kernels: &[Kernel],
    runnable: usize,
    is_masked: bool,
) {
    let (offset, is_complete) = (choose.below(2), !choose.one_in(6));
    let declare = |kernel: &Kernel| {
        let Kernel { name, family, variant, fingerprint, line } = kernel;
        let file = format!("src/{family}.c");
        let lines =
            Value::from_iter((0..3).map(|block| ((line + block).to_string(), json!([block]))));
        json!({
            "name": name, "binary": "lib.so", "uses": [VARIANTS[*variant]], "fingerprint": fingerprint,
            "address": format!("{:x}", 64 * line + offset), "size": 48, "file": file, "line": line,
            "blocks": {"fingerprint": fingerprint, "ranges": [[0, 8], [8, 24], [32, 16]], "vector": "06", "lines": {&file: lines}},
        })
    };
    report["kernels"] = kernels.iter().map(declare).collect();

    let (mut entered, mut blocks, mut leaks) = (json!({}), json!({}), Vec::new());
    for family in kernels.chunk_by(|left, right| left.family == right.family) {
        let (fate, executed) = (choose.below(8), ["07", "07", "03", "05"][choose.below(4)]);
        let is_leaking = is_masked && fate == 2;
        let limit = if is_leaking { 3 } else { runnable };
        let picked = family.iter().rfind(|kernel| kernel.variant < limit).filter(|_| fate > 0);
        let Some(Kernel { name, variant, fingerprint, .. }) = picked else { continue };
        entered[name] = if fate == 1 { json!({}) } else { json!({VARIANTS[*variant]: 1}) };
        blocks[name] = json!({"fingerprint": fingerprint, "executed": executed});
        if *variant >= runnable {
            leaks.push(json!({"binary": "lib.so", "function": name, "address": "40", "feature": "avx2", "mnemonic": "vpaddd"}));
        }
    }
    let complete = Vec::from_iter(is_complete.then_some("kernels"));
    report["histograms"] = json!([{"tool": "trace", "binary": "lib.so", "kernels": entered, "blocks": blocks, "complete": complete}]);
    report["leaks"] = json!(leaks);
}
