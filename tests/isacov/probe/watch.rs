//! Which binaries a trace watches, with a glob or with no `--binary`.

use itertools::Itertools;

use super::{Lab, Report};
use crate::support::assert_holds;

const PROGRAM: &str = "cc $FLAGS $FOREIGN -pthread $C/ways.c -o";
const PLUGIN: &str = "cc $FLAGS -DPLUGIN -shared -fPIC $C/ways.c -o";

impl Report {
    /// The binaries that have kernels.
    pub(super) fn binaries(&self) -> Vec<&str> {
        let names = self.kernels().iter().filter_map(|kernel| kernel["binary"].as_str());
        names.sorted().dedup().collect()
    }
}

fn lab() -> Lab {
    let lab = Lab::new();
    lab.run(&format!("{PROGRAM} ways; {PLUGIN} plugin.so"));
    lab
}

#[test]
fn what_is_loaded_from_below_the_working_directory_is_watched() {
    let lab = lab();
    lab.run("cc -O0 $FOREIGN $C/ways.c -o unused; echo 'int main(){}' | cc -xc - -o plain");
    let trace = "isacov trace -o t.json -- sh -c './plain; ./ways main plugin'";
    let messages = lab.messages(0, trace);
    let report = lab.report("t.json");
    assert_eq!(report.binaries(), ["plugin.so", "ways"]);
    assert_eq!(report.entered(), ["in_constructor", "in_main", "in_plugin"]);
    assert!(report.is_complete() && report.histograms().len() == 2);
    assert!(messages.trim_start().starts_with("did not run"), "{messages}");
    assert_holds(messages, "Watched ways, plugin.so, plain.");
}

#[test]
fn what_is_built_elsewhere_is_watched_even_if_it_is_deleted() {
    let lab = lab();
    let script = format!("../ways fork; {PROGRAM} ../new -O1; ../new main; rm ../new");
    lab.run(&format!("mkdir project; cd project; isacov trace -o ../t.json -- sh -ec '{script}'"));
    let report = lab.report("t.json");
    assert_eq!((report.binaries(), report.entered()), (vec!["new"], vec!["in_main".to_owned()]));
}

#[test]
fn a_glob_is_matched_when_a_file_is_loaded() {
    let lab = lab();
    let script = "mkdir out; mv ways out/ways-1; touch out/ways-1.d; out/ways-1 main plugin";
    let trace = format!("isacov trace -o t.json --binary 'out/ways-*' 'no*' -- sh -ec '{script}'");
    assert_holds(lab.messages(0, &trace), "the command loaded no file that matches no*");
    let report = lab.report("t.json");
    assert!(report.is_complete() && report.entered() == ["in_main"]);
    assert_eq!(report.binaries(), ["ways-1"]);
    assert_holds(lab.messages(2, "isacov trace --binary 'out/[' -- true"), "is no glob");
    assert_holds(lab.messages(2, "isacov trace --binary absent -- true"), "absent");
}

#[test]
fn a_trace_says_what_it_could_not_watch() {
    let lab = lab();
    assert_holds(lab.messages(0, "isacov trace -- true"), "nothing was watched");
    assert_holds(lab.messages(1, "isacov trace --expect k -- true"), "--binary");
    // Linux runs a program whose section headers are out of bounds.
    lab.run(r"printf '\377\377\377\377' | dd of=ways bs=1 seek=40 conv=notrunc 2>/dev/null");
    assert_holds(lab.messages(0, "isacov trace -o t.json -- ./ways plugin"), "ways is not watched");
    assert_eq!(lab.report("t.json").binaries(), ["plugin.so"]);
}

#[test]
fn a_toolchain_below_the_working_directory_is_left_out() {
    let lab = lab();
    lab.run("mkdir -p sdk/bin sdk/lib/rustlib; cc -O1 $FOREIGN $C/ways.c -o sdk/bin/tool");
    lab.run("cc -O0 $FOREIGN $C/ways.c -o link");
    let report = lab.trace("-- sh -c 'sdk/bin/tool main; ./link fork'");
    assert_eq!((report.binaries(), report.entered()), (vec!["link"], vec!["in_child".to_owned()]));
}

#[test]
fn a_hit_proves_nothing_in_another_build_of_the_same_name() {
    let lab = lab();
    lab.run("mkdir a b; cp ways a; cc -O0 $FOREIGN $C/ways.c -o b/ways");
    let entered_by_binary = |script: &str| {
        let report = lab.trace(&format!("-- sh -ec '{script}'"));
        let line = |histogram| format!("{:?}", super::entered(histogram));
        let histograms = report.histograms().iter();
        histograms.map(|all| format!("{} {}", all["binary"], line(all)).replace('"', "")).join(", ")
    };
    assert_eq!(
        entered_by_binary("a/ways main; b/ways fork"),
        "a~ways [in_main], b~ways [in_child]"
    );
    assert_eq!(
        entered_by_binary("./ways main; rm ways; cp b/ways .; ./ways fork"),
        "build1~ways [in_main], ways [in_child]"
    );
}

#[test]
#[ignore = "needs qemu-user and valgrind"]
fn emulators_need_no_binary_either() {
    let lab = lab();
    lab.run("valgrind -q --tool=callgrind --dump-instr=yes --callgrind-out-file=log ./ways main");
    assert_eq!(lab.trace("--callgrind log").entered(), ["in_main"]);
    assert_eq!(lab.trace("--binary 'w*' --callgrind log").entered(), ["in_main"]);

    let report = lab.trace("-- qemu-x86_64 -cpu max ./ways main plugin");
    assert_eq!(report.entered(), ["in_constructor", "in_main", "in_plugin"]);
    assert!(report.is_complete() && report.binaries() == ["plugin.so", "ways"]);
    let report = lab.trace("--binary './*.so' -- qemu-x86_64 -cpu max ./ways main plugin");
    assert_eq!(report.entered(), ["in_constructor", "in_plugin"]);

    lab.run("mkdir -p root/opt; mv plugin.so root/opt");
    let guest = "qemu-x86_64 -cpu max -L root -E LD_PRELOAD=/opt/plugin.so ./ways";
    assert_eq!(lab.trace(&format!("--binary '*.so' -- {guest}")).entered(), ["in_constructor"]);
}

#[test]
fn a_gate_does_not_pass_a_change_whose_trace_watched_nothing() {
    let lab = lab();
    lab.run("isacov trace -o base.json -- ./ways main; mkdir elsewhere");
    lab.run("cd elsewhere && isacov trace -o ../change.json -- ../ways main");
    assert_holds(lab.messages(2, "isacov report change.json --base base.json"), "with --binary");
}
