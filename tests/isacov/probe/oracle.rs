//! Real libraries, checked against `objdump` for what they hold and against GDB for what ran.
//!
//! Each test prints its row of the table in `docs/probe.md`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::ops::Range;
use std::sync::LazyLock;

use isacov_probe::scan::{Binary, Options, Scan};
use itertools::Itertools;
use regex::Regex;

use super::Lab;

/// Mnemonics beyond SSE2, in objdump's spelling. `vzeroupper` does no work, and `v` also starts a
/// few system instructions.
static BEYOND_BASELINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        "^(?:v(?:[^mez]|m[aiou]|ex)\\w+|k[a-z]+[bwdq]|pshufb|palignr|pabs.|phadd\\w+|pmaddubsw|pmulhrsw|psign.\
         |pmulld|pmov[sz]x..|pblend\\w+|blendv?p.|ptest|pm(?:in|ax)(?:sb|sd|uw|ud)|round..|pcmp[ei]str.|pcmpgtq\
         |haddp.|lddqu|aes\\w+|sha(?:1|256)\\w+|pclmul\\w+|crc32.?|popcnt|lzcnt|pdep|pext|mulx|ad[co]x|rorx|sh[lr]x)$",
    )
    .unwrap()
});

/// Writes six frames of moving patterns.
pub const CLIP: &str = "{ printf 'YUV4MPEG2 W192 H128 F25:1 Ip C420jpeg\\n'
    for i in 1 2 3 4 5 6; do printf 'FRAME\\n'; seq $i 7 99999 | head -c 36864; done; } >clip.y4m";

/// Links `lib` to zlib-ng, and builds `deflate`.
pub const ZLIB_NG: &str = "ln -s $ISACOV_ZLIB_NG/lib/libz-ng.so lib
    cc $FLAGS -I$ISACOV_ZLIB_NG/include $C/deflate.c lib -Wl,-rpath,$ISACOV_ZLIB_NG/lib -o deflate";

/// Links `lib` to numpy's core, and writes `run.py`.
pub const NUMPY: &str =
    "ln -s $(python3 -c 'from numpy._core import _multiarray_umath as m; print(m.__file__)') lib
    echo 'import numpy as np; x = np.arange(1, 999, dtype=np.float32)' >run.py
    echo 'print(np.exp(-x).sum(), np.sort(np.sin(x))[9], np.log(x).max(), (x > 5).sum())' >>run.py";

struct Case<'a> {
    name: &'a str,
    /// Commands that make `lib`, which is the binary or a link to it, and what `command` needs.
    setup: &'a str,
    /// A program with its arguments. It must take the same paths each time.
    command: &'a str,
    /// The share of the instructions beyond the baseline that may lie in code reported as unread.
    max_unread_percent: f64,
}

impl Case<'_> {
    fn check(&self, lab: &Lab) {
        lab.run(self.setup);
        let binary = Binary::open(&lab.path("lib"), &Options::default(), None).unwrap();
        let listing = lab.run("objdump -d --no-show-raw-insn lib");
        let instructions = instructions(&listing);
        let [listed, unread, data] = self.account_for(&instructions, &binary.scan);

        let command = self.command;
        let traced =
            lab.run(&format!("isacov trace --binary lib -o trace.json -- {command} | cksum"));
        assert_eq!(traced, lab.run(&format!("{command} | cksum")));
        assert!(!traced.ends_with(" 0\n"), "{command} printed nothing");
        let report = lab.report("trace.json");
        assert!(report.is_complete());
        let entered: BTreeSet<_> =
            report.histograms()[0]["kernels"].as_object().unwrap().keys().cloned().collect();
        let scan = &*binary.scan;
        let routines = scan.kernels.iter().flat_map(|kernel| {
            kernel.exclusive.iter().map(|routine| (addresses(scan, *routine), &kernel.name))
        });
        let entries = routines.clone().map(|(code, name)| (code.start, name));
        let mut seen = hits_under_gdb(lab, &binary, command, &entries.collect());
        // Assembly may enter a function in the middle.
        let unseen = routines.filter(|(_, name)| entered.contains(*name) && !seen.contains(*name));
        let inside = unseen
            .cartesian_product(&instructions)
            .filter_map(|((code, name), (at, _))| code.contains(at).then_some((*at, name)));
        let inside: BTreeMap<_, _> = inside.collect();
        if !inside.is_empty() {
            seen.extend(hits_under_gdb(lab, &binary, command, &inside));
        }
        assert!(!seen.is_empty(), "GDB saw nothing: {}", lab.run("cat gdb.log"));
        let differing = entered.symmetric_difference(&seen).map(|it| (it, seen.contains(it)));
        assert_eq!(differing.collect_vec(), [], "true stands for a kernel that only GDB saw");

        let (name, kernels, entered) = (self.name, binary.scan.kernels.len(), entered.len());
        println!("| {name} | {kernels} | {entered} | {listed} | {unread} | {data} |");
    }

    /// Counts objdump's instructions beyond the baseline that lie in kernels, in code that is reported
    /// as unread, and in tables. There may be no others.
    fn account_for(&self, instructions: &[(u64, &str)], scan: &Scan) -> [usize; 3] {
        let routines = scan.kernels.iter().flat_map(|kernel| kernel.routines());
        let in_kernels = Ranges::of(routines.map(|routine| addresses(scan, routine)));
        let unread = Ranges::of(scan.unread.iter().map(|it| it.address.0..it.address.0 + it.size));
        // objdump decodes tables too, and gives that away by what it cannot decode in them.
        let undecodable = instructions.iter().filter(|(_, mnemonic)| *mnemonic == "(bad)");
        let tables = Ranges::of(undecodable.map(|(at, _)| at.saturating_sub(256)..at + 256));
        let mut is_beyond = HashMap::new();
        let mut counts = [0; 3];
        let mut missed = Vec::new();
        for &(address, mnemonic) in instructions {
            if *is_beyond.entry(mnemonic).or_insert_with(|| BEYOND_BASELINE.is_match(mnemonic)) {
                // Unread bytes may lie between the instructions of a kernel.
                match [&unread, &in_kernels, &tables].iter().position(|it| it.contains(address)) {
                    Some(kind) => counts[kind] += 1,
                    None => missed.push(format!("{address:x} {mnemonic}")),
                }
            }
        }
        assert!(
            missed.is_empty(),
            "{} are missed: {:?}",
            missed.len(),
            &missed[..missed.len().min(40)]
        );
        let [unread, listed, data] = counts;
        assert!(listed > 100);
        let percent = 100.0 * unread as f64 / (listed + unread) as f64;
        assert!(percent <= self.max_unread_percent, "{percent:.2}% are unread");
        [listed, unread, data]
    }
}

/// Returns the address and the mnemonic of each line of objdump's.
fn instructions(listing: &str) -> Vec<(u64, &str)> {
    let lines = listing.lines().filter_map(|line| {
        let (address, text) = line.split_once(":\t")?;
        Some((u64::from_str_radix(address.trim(), 16).ok()?, text.split(' ').next()?))
    });
    lines.collect()
}

/// Ranges that end in the order in which they start.
struct Ranges(BTreeMap<u64, u64>);

impl Ranges {
    fn of(ranges: impl Iterator<Item = Range<u64>>) -> Self {
        Self(ranges.map(|range| (range.start, range.end)).collect())
    }

    fn contains(&self, address: u64) -> bool {
        self.0.range(..=address).next_back().is_some_and(|(_, end)| address < *end)
    }
}

fn addresses(scan: &Scan, routine: usize) -> Range<u64> {
    let offsets = &scan.plan.routines[routine].offsets;
    let start = scan.address_of(offsets.start).unwrap();
    start..start + (offsets.end - offsets.start)
}

/// Runs a command with breakpoints of GDB's, and returns the names of those that were hit.
fn hits_under_gdb(
    lab: &Lab,
    binary: &Binary,
    command: &str,
    breakpoints: &BTreeMap<u64, &String>,
) -> BTreeSet<String> {
    let (program, arguments) = command.split_once(' ').unwrap_or((command, ""));
    let start = match binary.name.split_once(".so") {
        Some((stem, _)) => format!("catch load {stem}\nrun {arguments} >/dev/null\ndelete"),
        None => format!("starti {arguments} >/dev/null"),
    };
    let link_address = lab.run("readelf -lW lib | awk '$1 == \"LOAD\" { print $3; exit }'");
    // awk reads to the end, since a closed pipe would end GDB's script.
    let script = format!(
        "set breakpoint always-inserted on
         set auto-solib-add off
         handle all nostop noprint pass
         {start}
         pipe info proc mappings | awk '$NF == \"{path}\" && !seen++ {{ print \"set $base = \" $1 }}' >base.gdb
         source base.gdb
         set $base = $base - {link_address}
         {breakpoints}
         continue
         while $_isvoid($_exitcode)
           printf \"entered %lx\\n\", (long) $pc - $base
           continue
         end\n",
        path = binary.path.display(),
        breakpoints = breakpoints.keys().map(|at| format!("tbreak *($base + {at:#x})")).join("\n"),
    );
    fs::write(lab.path("script.gdb"), script).unwrap();
    // GDB may fail on the threads of a program that has just ended, so its exit code tells nothing.
    let output = lab.run(&format!(
        "gdb -batch -nx -readnever -x script.gdb $(command -v {program}) 2>gdb.log || true"
    ));
    let hits = output.lines().filter_map(|line| line.strip_prefix("entered "));
    hits.map(|address| breakpoints[&u64::from_str_radix(address, 16).unwrap()].clone()).collect()
}

/// Returns commands that link `lib` to a library of the system's, and then run `rest`.
fn with_library(file: &str, rest: &str) -> String {
    format!("ln -s $(cc -print-file-name={file}) lib\n{rest}")
}

#[test]
#[ignore = "needs GDB and Go"]
fn go() {
    let lab = Lab::with_go().with("GOGC", "off");
    let setup = "go build -ldflags='-s -w' -o lib $C/hashes.go";
    Case { name: "Go's standard library", setup, command: "./lib", max_unread_percent: 0.0 }
        .check(&lab);
}

#[test]
#[ignore = "needs GDB and ripgrep"]
fn ripgrep() {
    let setup = "ln -s /usr/bin/rg lib; seq 100000 >data";
    let command = "/usr/bin/rg -j1 -e 1234 -e 5678 -e 9012 data";
    Case { name: "ripgrep (Rust)", setup, command, max_unread_percent: 0.0 }.check(&Lab::new());
}

#[test]
#[ignore = "needs GDB, dav1d and aomenc"]
fn dav1d() {
    let encode = format!("{CLIP}; aomenc -q --cpu-used=6 --ivf -o clip.ivf clip.y4m");
    let setup = &with_library("libdav1d.so", &encode);
    let command = "dav1d -q --threads 1 -i clip.ivf --muxer md5 -o -";
    Case { name: "dav1d", setup, command, max_unread_percent: 1.0 }.check(&Lab::new());
}

#[test]
#[ignore = "needs GDB and x264"]
fn x264() {
    let setup = &with_library("libx264.so", CLIP);
    let command = "x264 --quiet --no-progress --threads 1 --preset slow -o - clip.y4m";
    Case { name: "x264", setup, command, max_unread_percent: 6.0 }.check(&Lab::new());
}

#[test]
#[ignore = "needs GDB and Highway"]
fn highway() {
    let build = "c++ $FLAGS $C/vqsort.cc -lhwy_contrib -lhwy -o sort";
    let setup = &with_library("libhwy_contrib.so", build);
    Case { name: "Highway", setup, command: "./sort", max_unread_percent: 0.0 }.check(&Lab::new());
}

#[test]
#[ignore = "needs GDB, and zlib-ng in ISACOV_ZLIB_NG"]
fn zlib_ng() {
    let setup = ZLIB_NG;
    let lab = Lab::new().needing("ISACOV_ZLIB_NG");
    Case { name: "zlib-ng", setup, command: "./deflate", max_unread_percent: 0.0 }.check(&lab);
}

#[test]
#[ignore = "needs GDB, and a `python3` with numpy"]
fn numpy() {
    let setup = NUMPY;
    let lab = Lab::new().with("PYTHONHASHSEED", "0").with("OPENBLAS_NUM_THREADS", "1");
    Case { name: "numpy", setup, command: "python3 run.py", max_unread_percent: 0.0 }.check(&lab);
}

#[test]
#[ignore = "needs GDB and OpenSSL 3"]
fn openssl() {
    let setup =
        "ln -s $(ldd /usr/bin/openssl | awk '/libcrypto/ { print $3 }') lib; seq 20000 >data";
    let command = "/usr/bin/openssl enc -aes-128-ctr -pbkdf2 -nosalt -k key -in data";
    Case { name: "OpenSSL", setup, command, max_unread_percent: 5.0 }.check(&Lab::new());
}

#[test]
#[ignore = "needs GDB and libjpeg-turbo"]
fn libjpeg_turbo() {
    let setup = "ln -s $(ldd /usr/bin/cjpeg | awk '/libjpeg/ { print $3 }') lib
        { echo 'P6 192 128 255'; seq 99999 | head -c 73728; } >image.ppm";
    let command = "/usr/bin/cjpeg -progressive image.ppm";
    Case { name: "libjpeg-turbo", setup, command, max_unread_percent: 0.0 }.check(&Lab::new());
}

#[test]
#[ignore = "needs GDB and libwebp"]
fn libwebp() {
    let setup = "ln -s $(ldd /usr/bin/cwebp | awk '/libwebp.so/ { print $3 }') lib
        { printf 'P6\\n192 128\\n255\\n'; seq 99999 | head -c 73728; } >image.ppm";
    let command = "/usr/bin/cwebp -quiet image.ppm -o -";
    Case { name: "libwebp", setup, command, max_unread_percent: 0.0 }.check(&Lab::new());
}

#[test]
#[ignore = "needs GDB and libsodium"]
fn libsodium() {
    let setup = &with_library("libsodium.so", "cc $FLAGS $C/sodium.c -lsodium -o sodium");
    Case { name: "libsodium", setup, command: "./sodium", max_unread_percent: 0.0 }
        .check(&Lab::new());
}
