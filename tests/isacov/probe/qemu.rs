//! Evidence from QEMU's user mode.

use std::fs;

use serde_json::json;

use super::Lab;
use crate::support::system::eventually;
use crate::support::{assert_holds, pluck};

const ARM: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";
const RISCV: &str = "qemu-riscv64 -L /usr/riscv64-linux-gnu";

/// `foreign` is an instruction that the CPU of `qemu` lacks.
fn follows_a_guest(lab: &Lab, compiler: &str, foreign: &str, qemu: &str) {
    lab.run(&format!(r#"{compiler} $FLAGS '-DFOREIGN="{foreign}"' -pthread $C/ways.c -o ways"#));
    lab.run(&format!("{compiler} $FLAGS -DPLUGIN -shared -fPIC $C/ways.c -o plugin.so"));
    let trace = |code, words: &str| {
        let flags = "--binary ways plugin.so -o t.json";
        let messages =
            lab.messages(code, &format!("isacov trace {flags} -- {qemu} ./ways {words}"));
        (lab.report("t.json"), messages)
    };

    let (report, messages) = trace(7, "main threads fork plugin foreign fail");
    assert_eq!(
        report.entered(),
        ["foreign?", "in_child", "in_constructor", "in_main", "in_plugin", "in_thread"]
    );
    assert!(report.is_complete(), "{messages}");
    assert_holds(messages, "SIGILL in foreign");
    assert_eq!(report.0["mode"], "emulated");
    let facts = &report.0["machine"]["facts"];
    assert_holds(lab.run(&format!("{qemu} -version")), facts["qemu"].as_str().unwrap());
    assert_holds(lab.run("cat /proc/cpuinfo"), facts["host_cpu"].as_str().unwrap());

    let killed =
        format!("isacov trace --binary ways -o killed.json -- {qemu} ./ways main realtime");
    assert!(!lab.output(&killed).status.success());
    assert_eq!(lab.report("killed.json").entered(), ["in_main"]);

    assert_eq!(trace(0, "fault").0.entered(), ["after_fault?"]);
    for words in ["fault", "close main", "background"] {
        let (report, messages) = trace(0, words);
        assert!(!report.is_complete(), "{words}: {messages}");
    }
    fs::write(lab.path("go"), "").unwrap();
    eventually(|| lab.path("survived").exists());
}

const SMMLA: &str = ".inst 0x4e82a420";

#[test]
#[ignore = "needs qemu-user and gcc-aarch64-linux-gnu"]
fn an_arm_guest_is_followed() {
    follows_a_guest(
        &Lab::new(),
        "aarch64-linux-gnu-gcc",
        SMMLA,
        &format!("{ARM} -cpu neoverse-n1"),
    );
}

#[test]
#[ignore = "needs qemu-user"]
fn an_x86_guest_is_followed_and_has_only_what_qemu_translates() {
    let lab = Lab::new();
    follows_a_guest(&lab, "cc", "vpaddd %%zmm1, %%zmm1, %%zmm0", "qemu-x86_64 -cpu Skylake-Server");
    let report = lab.report("t.json");
    assert!(report.has("avx2") && !report.has("avx512f"));
}

#[test]
#[ignore = "needs gcc-aarch64-linux-gnu, and QEMU 10 for AArch64 in ISACOV_QEMU_10"]
fn qemu_10_is_followed_too() {
    let lab = Lab::new().needing("ISACOV_QEMU_10");
    let qemu = "$ISACOV_QEMU_10 -L /usr/aarch64-linux-gnu";
    follows_a_guest(&lab, "aarch64-linux-gnu-gcc", SMMLA, &format!("{qemu} -cpu neoverse-n1"));
    assert!(lab.trace(&format!("--binary ways -- {qemu} -cpu max ./ways")).has("sme2"));
}

#[test]
#[ignore = "needs qemu-user"]
fn an_unknown_version_or_log_proves_no_absence() {
    let lab = Lab::new();
    lab.run("cc $FLAGS $FOREIGN $C/ways.c -o ways; mkdir odd");
    for (script, code, why) in [
        (r#"[ $1 = -version ] && echo version 99.0 || exec qemu-x86_64 "$@""#, 0, "QEMU 99.0"),
        (r#"[ $1 = -d ] && shift 2; exec qemu-x86_64 "$@""#, 0, "never seen to be loaded"),
        ("echo hello", 2, "does not tell its version"),
    ] {
        fs::write(lab.path("script"), format!("#!/bin/sh\n{script}\n")).unwrap();
        let trace = "install script odd/qemu-x86_64; isacov trace --binary ways -o t.json";
        assert_holds(lab.messages(code, &format!("{trace} -- odd/qemu-x86_64 ./ways main")), why);
        assert!(code != 0 || !lab.report("t.json").is_complete());
    }
    for (flags, why) in [
        ("-- qemu-x86_64 -cpu none ./ways", "unable to find CPU model"),
        ("-- qemu-aarch64 ./ways", "ways is for x86_64"),
        ("--per-test -- qemu-x86_64 ./ways", "does not work under QEMU"),
        ("-- sh -c 'qemu-x86_64 ./ways; exit 2'", "could not be watched"),
    ] {
        assert_holds(lab.messages(2, &format!("isacov trace --binary ways {flags}")), why);
    }
}

#[test]
#[ignore = "needs qemu-user, gcc-aarch64-linux-gnu, and OpenBLAS's wheel for it in ISACOV_WHEELS"]
fn openblas_proves_other_kernels_on_each_emulated_cpu() {
    let (lab, server) = Lab::with_server();
    let lab = lab.needing("ISACOV_WHEELS");
    lab.run(
        "ln -s $ISACOV_WHEELS/manylinux_2_28_aarch64/scipy_openblas32/lib lib
         aarch64-linux-gnu-gcc $FLAGS -DSCIPY $C/blas.c -Llib -lscipy_openblas -Wl,-rpath,lib -o blas",
    );
    // Its Fortran runtime asks for zlib, which the cross compiler lacks and only a backtrace calls.
    lab.run("aarch64-linux-gnu-gcc -shared -xc /dev/null -o libz.so.1");
    for cpu in ["neoverse-n1", "max"] {
        let report = lab.trace(&format!(
            "--binary lib/libscipy_openblas.so -- {ARM} -E LD_LIBRARY_PATH=. -cpu {cpu} ./blas"
        ));
        assert!(report.is_complete());
        assert_eq!((report.has("dotprod"), report.has("sve")), (true, cpu == "max"));
        lab.run(&format!("isacov upload trace.json --commit c --label job={cpu}"));
    }
    let proven = |query: &str| {
        let kernels = server.get(&format!("kernels?q=dgemm_kernel*&verdict=emulated&{query}"));
        pluck(&kernels["items"], "name")
    };
    assert_eq!(proven("where=job=neoverse-n1"), json!(["dgemm_kernel_NEOVERSEN1"]));
    assert_eq!(proven("where=job=max").as_array().unwrap().len(), 1);
    assert_eq!(proven("where=job=max"), proven("feature=sve"));
    assert_eq!(server.get("kernels?verdict=native")["total"], 0);
}

#[test]
#[ignore = "needs qemu-user and gcc-aarch64-linux-gnu"]
fn failures_of_an_sve_routine_are_explained_by_vector_length() {
    let (lab, server) = Lab::with_server();
    lab.run("aarch64-linux-gnu-gcc $FLAGS -march=armv8-a+sve $C/sve.c -o sve");
    for bits in [128, 256, 512] {
        lab.trace(&format!("--binary sve -- {ARM} -cpu max,sve{bits}=on ./sve >out.tap"));
        lab.run("isacov upload out.tap trace.json --commit c");
    }
    assert_eq!(
        server.table("cols=vector_bits"),
        ["eight lanes: fail pass fail", "any length: pass pass pass"]
    );
    let causes = &server.get("divergences")["items"][0]["causes"];
    assert_eq!(pluck(causes, "when"), json!(["vector_bits=128", "vector_bits=512"]));
    assert_eq!(server.verdict("sum256_sve", ""), "emulated");
    assert_holds(server.text("/p/p/kernel?name=sum256_sve"), "128 bits, 256 bits, 512 bits");
}

#[test]
#[ignore = "needs qemu-user and gcc-riscv64-linux-gnu"]
fn an_rvv_kernel_goes_from_never_to_emulated() {
    let (lab, server) = Lab::with_server();
    lab.run("riscv64-linux-gnu-gcc $FLAGS $C/rvv.c -o rvv");
    let job = |cpu: &str, argument: &str| {
        let output = lab.run(&format!(
            "isacov trace --binary rvv -o t.json -- {RISCV} -cpu {cpu} ./rvv {argument}"
        ));
        assert_eq!(output, "8 3\n");
        lab.run(&format!("isacov upload t.json --commit c --label job={argument}-job"));
        lab.report("t.json")
    };
    let report = job("rv64,v=false", "");
    assert!(report.has("zbb") && !report.has("v"));
    assert_eq!(server.verdict("twice_rvv", ""), "never no-capable-machine");
    assert_eq!(
        [server.verdict("twice_scalar", ""), server.verdict("count_zbb", "")],
        ["emulated"; 2]
    );
    assert_holds(&server.kernel("twice_rvv", "")["advice"], "qemu-riscv64");

    let forced = format!("isacov trace --binary rvv -- {RISCV} -cpu rv64,v=false ./rvv vector");
    let messages = String::from_utf8(lab.output(&forced).stderr).unwrap();
    assert_holds(messages, "SIGILL in twice_rvv: the CPU lacks RVV");

    let report = job("rv64,v=true,vlen=256", "vector");
    assert_eq!(report.0["machine"]["facts"]["vector_bits"], "256");
    assert_eq!(server.verdict("twice_rvv", ""), "emulated");
}
