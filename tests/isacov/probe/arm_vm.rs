//! The tracer of AArch64, in the machine of `.ci/arm-vm`. A boot takes seconds, so each test has one.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::json;

use super::{Lab, Report};
use crate::support::assert_holds;
use crate::support::system::run;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/arm-vm");
const CC: &str = "aarch64-linux-gnu-gcc $FLAGS -mbranch-protection=standard";

/// A lab with the machine's files in `$ROOT`.
struct Machine {
    lab: Lab,
    variables: &'static [(&'static str, &'static str)],
}

impl Machine {
    fn new(variables: &'static [(&'static str, &'static str)]) -> Self {
        let root = run(Command::new(SCRIPT).arg("--prepare"));
        Self { lab: Lab::new().with("ROOT", root.trim()), variables }
    }

    /// Runs each named command in one boot. `trace` stands for `isacov trace -o NAME.json`.
    fn boot(&self, cases: &[(&str, &str)]) {
        let line = |(name, command): &(&str, &str)| {
            let trace = format!("trace() {{ isacov trace -o {name}.json \"$@\"; }}");
            format!("({trace}; {command}) >{name}.out 2>{name}.err; echo $? >{name}.code")
        };
        let mut command = Command::new(SCRIPT);
        command.args(["sh", "-c", &cases.iter().map(line).join("\n")]);
        run(command.envs(self.variables.iter().copied()).current_dir(&self.lab.folder));
    }

    fn text(&self, file: &str) -> String {
        fs::read_to_string(self.lab.path(file)).unwrap()
    }

    fn output(&self, name: &str) -> String {
        self.text(&format!("{name}.out"))
    }

    /// Returns the messages of a case that must have ended with `code`.
    #[track_caller]
    fn messages(&self, code: i32, name: &str) -> String {
        let messages = self.text(&format!("{name}.err"));
        assert_eq!(self.text(&format!("{name}.code")), format!("{code}\n"), "{name}: {messages}");
        messages
    }

    /// Returns the report of a case, which must be complete.
    #[track_caller]
    fn report(&self, code: i32, name: &str) -> Report {
        let messages = self.messages(code, name);
        let report = self.lab.report(&format!("{name}.json"));
        assert!(report.is_complete(), "{name}: {messages}");
        assert_eq!(report.0["mode"], "emulated");
        report
    }
}

#[test]
#[ignore = "needs qemu-user, and what .ci/arm-vm needs"]
fn real_libraries_enter_the_same_kernels_and_blocks_as_in_the_log_of_qemu() {
    const LIBRARIES: &str = "/usr/lib/aarch64-linux-gnu";
    let machine = Machine::new(&[]);
    let lab = &machine.lab;
    lab.run(&format!(
        "{CC} -DSIZE=53 $C/blas.c $ROOT{LIBRARIES}/libopenblas.so.0 -Wl,--allow-shlib-undefined -o blas
         cp $ROOT/usr/bin/?jpeg .
         {{ printf 'P6 99 67 255\\n'; seq 7 3 99999 | head -c 19899; }} >image.ppm"
    ));
    let cases = [
        ("plain", "libopenblas.so.0", "ARMV8", "./blas"),
        ("thunderx2", "libopenblas.so.0", "THUNDERX2T99", "./blas"),
        ("encode", "libjpeg.so.62", "", "./cjpeg -progressive image.ppm"),
        ("decode", "libjpeg.so.62", "", "./djpeg encode.out"),
    ];
    let variables = |core| format!("export OPENBLAS_NUM_THREADS=1 OPENBLAS_CORETYPE={core}");
    let commands = cases.map(|(name, library, core, command)| {
        (name, format!("{}; trace --binary {LIBRARIES}/{library} -- {command}", variables(core)))
    });
    machine.boot(&commands.each_ref().map(|(name, command)| (*name, command.as_str())));

    for (name, library, core, command) in cases {
        let traced = machine.report(0, name);
        lab.run(&format!(
            "{}; isacov trace -o log.json --binary $ROOT{LIBRARIES}/{library} -- \
               qemu-aarch64 -L $ROOT -cpu max {command} >log.out
             test -s log.out; cmp log.out {name}.out",
            variables(core)
        ));
        let logged = lab.report("log.json");
        assert!(logged.is_complete() && logged.entered().len() > 3, "{name}");
        for part in ["kernels", "blocks"] {
            assert_eq!(traced.histograms()[0][part], logged.histograms()[0][part], "{name}");
        }
        println!("{name}: {} of {} kernels", logged.entered().len(), logged.kernels().len());
    }
}

#[test]
#[ignore = "needs what .ci/arm-vm needs"]
fn a_sweep_proves_each_kernel_and_finds_the_length_at_which_one_is_wrong() {
    let machine = Machine::new(&[]);
    machine.lab.run(&format!("{CC} $C/scalable.c -o sums"));
    machine.boot(&[
        ("all", "isacov sweep -o all -- ./sums"),
        ("one", "isacov sweep --vector-bits 128 -o one -- ./sums"),
        ("bad", "isacov sweep --levels host,host-sve384 -- touch ran"),
        ("bisect", "isacov bisect --vector-bits 256 -- ./sums"),
    ]);
    let summary = machine.messages(1, "all");
    println!("{summary}");
    assert_holds(&summary, "Of 3 kernels, 3 ran");
    assert_holds(&summary, "As host, the command fails when vector_bits=256.");
    let difference = summary.lines().find(|line| line.starts_with("a tail")).unwrap();
    assert_holds(difference, "has:sve2");
    assert_holds(difference, " vector_bits=256");
    for (level, kernel, bits) in [
        ("host", "sum_sve2", json!("512")),
        ("host-sve128", "sum_sve2", json!("128")),
        ("host-sve256", "sum_sve2", json!("256")),
        ("neoverse-v1", "sum_sve", json!("512")),
        ("neoverse-v1-sve128", "sum_sve", json!("128")),
        ("neoverse-v1-sve256", "sum_sve", json!("256")),
        ("neoverse-n1", "sum_neon", json!(null)),
    ] {
        let report = machine.lab.report(&format!("all/{level}.json"));
        assert_eq!(report.entered(), [kernel], "{level}");
        assert_eq!(report.0["machine"]["facts"]["vector_bits"], bits, "{level}");
        assert_eq!(report.0["mode"], "emulated");
    }
    assert_eq!(machine.lab.run("ls all | wc -l; ls one | wc -l"), "7\n3\n");
    assert_holds(machine.messages(0, "one"), "Of 3 kernels, 3 ran");
    assert_holds(machine.messages(2, "bad"), "no SVE vectors of 384 bits, only of 128, 256, 512");
    assert!(!machine.lab.path("ran").exists());
    assert_holds(machine.output("bisect"), r#""when":"has:sve2","suspects":["sum_sve2"]"#);
}

#[test]
#[ignore = "needs qemu-user, and what .ci/arm-vm needs"]
fn a_mask_shows_another_cpu_and_finds_its_leaks() {
    let machine = Machine::new(&[]);
    let lab = &machine.lab;
    lab.run(&format!("{CC} -g -pthread $C/arm.c -o arm; {CC} -static -pthread $C/arm.c -o static"));
    machine.boot(&[
        ("neoverse-n1", "trace --as neoverse-n1 -- ./arm exec features"),
        ("a64fx", "trace --as a64fx --binary static --only none -- ./static features cpuinfo"),
        ("crc-only", "trace --as armv8.1-a --disable lse,rdm -- ./arm features"),
        ("leaks", "trace --as armv8-a -- ./arm lse sve cpuinfo"),
        ("streaming", "trace --disable sve -- ./arm streaming"),
        (
            "lengths",
            "trace --vector-bits 128 --streaming-vector-bits 512 -- ./arm exec lengths streaming",
        ),
        ("own-length", "trace -- ./arm shorten"),
        ("exclusive", "for i in 1 2 3; do trace -- ./arm exclusive; done"),
        ("lacking", "trace --vector-bits 1024 -- true"),
        ("hidden", "trace --as neoverse-n1 --vector-bits 128 -- true"),
        ("foreign", "trace --as haswell -- true"),
        ("jit", "trace --jit -- true"),
    ]);
    let emulated = |cpu: &str| lab.run(&format!("qemu-aarch64 -L $ROOT -cpu {cpu} ./arm features"));
    for cpu in ["neoverse-n1", "a64fx"] {
        machine.messages(0, cpu);
        assert_eq!(machine.output(cpu), emulated(cpu), "{cpu}");
    }
    assert!(machine.output("crc-only").starts_with("CRC32 0 0 0 1 0 "));
    assert_holds(machine.messages(0, "a64fx"), "static read /proc/cpuinfo");
    assert!(!machine.messages(0, "neoverse-n1").contains("cpuinfo"));

    assert_holds(machine.messages(1, "leaks"), "arm read /proc/cpuinfo");
    let leaks = machine.report(1, "leaks").0["leaks"].take();
    let leaks = leaks.as_array().unwrap().iter().map(|it| [&it["function"], &it["feature"]]);
    assert_eq!(leaks.collect_vec(), [["unguarded_lse", "lse"], ["unguarded_sve", "sve"]]);

    assert_eq!(machine.report(0, "streaming").entered(), ["streaming"]);
    assert_eq!(machine.output("streaming"), "45 45 0\n");
    assert_eq!(machine.output("lengths"), "128 512\n45 45 45\n");
    let lengths = |name| {
        let facts = &machine.report(0, name).0["machine"]["facts"];
        json!([facts["vector_bits"], facts["streaming_vector_bits"]])
    };
    assert_eq!(lengths("lengths"), json!(["128", "512"]));
    assert_eq!(lengths("own-length"), json!([null, "256"]));

    assert_eq!(machine.report(0, "exclusive").entered(), ["exclusive"]);
    // An interrupt can make the store fail too, but not each time.
    assert!(machine.output("exclusive").lines().contains(&"0"));
    for (name, why) in [
        ("lacking", "no SVE vectors of 1024 bits, only of 128, 256, 512"),
        ("hidden", "SVE is hidden"),
        ("foreign", "`haswell` is no AArch64 level or CPU"),
        ("jit", "--jit works only on x86-64"),
    ] {
        assert_holds(machine.messages(2, name), why);
    }
}

/// Opens a library with BTI, and calls a function that has a landing pad and one that has none.
const CALLER: &str = "#include <dlfcn.h>
int main(int count, char **words) {
  void *library = dlopen(\"./large.so\", RTLD_NOW);
  for (int i = 1; i < count; i++) ((void (*)(void))dlsym(library, words[i]))();
}";

/// A test of Rust's, whose runner gets its arguments in other registers than on x86-64.
const RUST_TESTS: &str = r#"
#[inline(never)]
fn dot() { unsafe { std::arch::asm!(".inst 0x4e829420", out("v0") _) } }
#[test]
fn calls() { dot() }
#[test]
fn idles() {}"#;

#[test]
#[ignore = "needs what .ci/arm-vm needs"]
fn guarded_code_and_rusts_tests_are_followed() {
    let machine = Machine::new(&[]);
    let kernel = |index| {
        format!(
            "__attribute__((aligned(4096))) void k{index}(void) {{ __asm__(\".inst 0x4e829420\"); }}\n"
        )
    };
    let unmarked = r#"__asm__(".text\n.global unmarked\nunmarked: ret");"#;
    let library = (0..300).map(kernel).collect::<String>() + unmarked;
    for (file, text) in [("large.c", &*library), ("caller.c", CALLER), ("tests.rs", RUST_TESTS)] {
        fs::write(machine.lab.path(file), text).unwrap();
    }
    machine.lab.run(&format!(
        "{CC} -shared -fPIC -nostartfiles large.c -o large.so; {CC} caller.c -o caller
         export LD_LIBRARY_PATH=$ROOT/../host/usr/lib/x86_64-linux-gnu
         $ROOT/../host/usr/bin/rustc --test -O --target aarch64-unknown-linux-gnu \
           -C linker=aarch64-linux-gnu-gcc tests.rs"
    ));
    machine.boot(&[
        ("copy", "trace --binary large.so -- ./caller k7 k299"),
        ("in-place", "trace --binary large.so --in-place -- ./caller k7 k299"),
        ("untraced", "./caller unmarked"),
        ("unmarked", "trace --binary large.so -- ./caller unmarked"),
        ("rust", "trace --per-test --only '*dot*' -- ./tests"),
    ]);
    for name in ["copy", "in-place"] {
        assert_eq!(machine.report(0, name).entered(), ["k299", "k7"], "{name}");
    }
    for name in ["untraced", "unmarked"] {
        machine.messages(128 + 4, name);
    }
    let report = machine.report(0, "rust");
    let tests = report.histograms()[1..].iter();
    let tests = tests.map(|test| json!([test["tests"], super::entered(test)])).collect_vec();
    assert_eq!(json!(tests), json!([["calls", ["tests::dot"]], ["idles", []]]));
}

fn follows_threads_forks_and_libraries(machine: &Machine, page_size: &str) {
    machine.lab.run(&format!(
        r#"cc() {{ {CC} '-DFOREIGN="nop"' $C/ways.c "$@"; }}
           cc -pthread -o ways; cc -DPLUGIN -shared -fPIC -o plugin.so; cc -DSTATIC -static -o static"#
    ));
    machine.boot(&[
        ("pages", "grep -m1 KernelPageSize /proc/self/smaps"),
        ("ways", "trace -- ./ways main threads fork plugin trap exec fail"),
        ("static", "trace -- ./static threads fork"),
        ("fault", "trace -- ./ways fault"),
        ("background", "trace -- ./ways background; touch go; timeout 60 sh -c 'until [ -e survived ]; do sleep 1; done'"),
    ]);
    assert_holds(machine.output("pages"), page_size);
    assert_eq!(
        machine.report(7, "ways").entered(),
        ["in_child", "in_constructor", "in_main", "in_plugin", "in_thread"]
    );
    assert_eq!(machine.output("ways"), "caught 5\n");
    let entered = machine.report(0, "static").entered();
    assert!(["in_child", "in_thread"].iter().all(|name| entered.contains(&name.to_string())));
    assert_eq!(machine.report(0, "fault").entered(), ["after_fault?"]);
    assert_holds(machine.messages(0, "background"), "outlived the command");
}

#[test]
#[ignore = "needs what .ci/arm-vm needs"]
fn processes_are_followed_on_a_named_cpu_which_is_seen_to_be_emulated() {
    let machine = Machine::new(&[("ARM_VM_CPU", "neoverse-n1")]);
    follows_threads_forks_and_libraries(&machine, " 4 kB");
    assert_eq!(machine.report(7, "ways").0["machine"]["cpu"], "Neoverse N1");
}

#[test]
#[ignore = "needs what .ci/arm-vm needs"]
fn processes_are_followed_with_pages_of_16_kb() {
    follows_threads_forks_and_libraries(&Machine::new(&[("ARM_VM_PAGES", "16k")]), " 16 kB");
}
