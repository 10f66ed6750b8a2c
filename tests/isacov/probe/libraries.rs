//! Real libraries for x86-64.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::{Lab, count};
use crate::support::assert_holds;

#[test]
#[ignore = "needs OpenBLAS and valgrind"]
fn openblas_enters_the_kernels_that_callgrind_sees() {
    let core = if is_x86_feature_detected!("avx2") { "HASWELL" } else { "NEHALEM" };
    let (lab, server) = Lab::with_server();
    let lab = lab.with("OPENBLAS_CORETYPE", core).with("OPENBLAS_NUM_THREADS", "1");
    lab.run(
        "cc $FLAGS $C/blas.c -lopenblas -o blas; ln -s $(cc -print-file-name=libopenblas.so) lib",
    );
    assert_eq!(lab.run("isacov trace --binary lib -o trace.json -- ./blas"), lab.run("./blas"));
    let traced = lab.report("trace.json");
    let names = |histogram: &Value| -> BTreeSet<_> {
        histogram["kernels"].as_object().unwrap().keys().cloned().collect()
    };

    lab.run("valgrind --tool=callgrind --dump-instr=yes --callgrind-out-file=profile ./blas");
    lab.run("isacov upload profile --commit c --dry-run >functions.json");
    let mut by_name = names(&lab.report("functions.json").histograms()[0]);
    by_name.retain(|function| traced.names().contains(&function.as_str()));
    let mut entered = names(&traced.histograms()[0]);
    entered.retain(|kernel| !kernel.starts_with("unnamed-"));
    assert_eq!(entered, by_name);
    lab.run("isacov upload trace.json --commit c");
    for other in ["--callgrind profile", "--in-place -- ./blas"] {
        let other = lab.trace(&format!("--binary lib {other}"));
        assert_eq!(other.histograms()[0]["kernels"], traced.histograms()[0]["kernels"]);
    }

    let verdict = |name: &str| server.verdict(name, &format!("q={name}"));
    assert_eq!(verdict(&format!("dgemm_kernel_{core}")), "native");
    assert_eq!(verdict("dgemm_kernel_PRESCOTT"), "never not-reached");
    assert_eq!(verdict(&format!("ddot_k_{core}")), "native", "its work is in unnamed helpers");
    assert_holds(server.text("/p/p/kernels"), "/p/p/kernels?family=dgemm_kernel");
    assert_holds(server.text("/p/p/kernels?family=dgemm_kernel"), ">dgemm_kernel_PRESCOTT</a>");
    let fma4 =
        |verdict| server.get(&format!("kernels?feature=fma4&verdict={verdict}"))["total"].as_u64();
    assert!(fma4("") > Some(100));
    assert_eq!(fma4("never"), fma4(""));
}

/// A field of a protocol buffer that holds a short string or message.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    let length = [body.len() as u8 | 0x80, (body.len() >> 7) as u8];
    [&[number << 3 | 2][..], &length, &body].concat()
}

/// An ONNX model of `y = MatMulInteger(a, a)` and `f = Cast(h)`.
fn model() -> Vec<u8> {
    const FLOAT: u8 = 1;
    let (int8, int32, float16) = (3, 6, 10);
    let text = |number, text: &str| field(number, &[text.as_bytes()]);
    let value = |number, name, kind| {
        field(number, &[&text(1, name), &field(2, &[&field(1, &[&[8, kind]])])])
    };
    let to_float = field(5, &[&text(1, "to"), &[0x18, FLOAT, 0xa0, 0x01, 2]]);
    let graph = [
        field(1, &[&text(1, "a"), &text(1, "a"), &text(2, "y"), &text(4, "MatMulInteger")]),
        field(1, &[&text(1, "h"), &text(2, "f"), &text(4, "Cast"), &to_float]),
        text(2, "graph"),
        value(11, "a", int8),
        value(11, "h", float16),
        value(12, "y", int32),
        value(12, "f", FLOAT),
    ];
    let (format_version, operator_set) = ([8, 8], field(8, &[&[0x10, 13]]));
    [&format_version[..], &field(7, &[&graph.concat()]), &operator_set].concat()
}

#[test]
#[ignore = "needs a `python3` with onnxruntime 1.32.0"]
fn onnx_runtimes_stripped_kernels_are_found_and_judged() {
    let (lab, server) = Lab::with_server();
    fs::write(lab.path("model.onnx"), model()).unwrap();
    let script = "import numpy as np, onnxruntime as ort
inputs = dict(a=np.ones((64, 64), np.int8), h=np.ones(256, np.float16))
print(*(out.sum() for out in ort.InferenceSession('model.onnx').run(None, inputs)))";
    let lab = lab.with("SCRIPT", script);
    lab.run(r#"ln -s $(python3 -c 'import site; print(site.getsitepackages()[0])')/onnxruntime/capi/*pybind11*.so lib"#);
    let output = lab.run(r#"isacov trace --binary lib -o trace.json -- python3 -c "$SCRIPT""#);
    assert_eq!(output, "262144 256.0\n");
    let report = lab.report("trace.json");
    assert!(report.is_complete());
    lab.run("isacov upload trace.json --commit c");
    assert!(server.get("kernels?verdict=native")["total"].as_u64() > Some(0));

    let listing = lab.run("isacov scan lib --mnemonics");
    for (feature, instructions, advice) in [
        ("avxvnniint8", 431, "sde -srf"),
        ("avxneconvert", 6, "sde -srf"),
        ("amx-int8", 46, "sde -spr"),
    ] {
        assert_eq!(count(&listing, |_, needs| needs == feature), instructions, "{feature}");
        let kernels = server.get(&format!("kernels?feature={feature}"));
        assert!(kernels["total"].as_u64() > Some(0));
        for kernel in kernels["items"].as_array().unwrap().iter().filter(|_| !report.has(feature)) {
            // A function may hold a path for this CPU beside the one that it lacks.
            if kernel["verdict"] != "partial" {
                assert_eq!(kernel["reason"], "no-capable-machine", "{kernel}");
            }
            assert_holds(&kernel["missing"], feature);
            assert_holds(&kernel["advice"], advice);
        }
    }
}

const OPERATIONS: &str = "
for digest in md5 sha1 sha256 sha512 sha3-256; do openssl dgst -$digest data; done
key=000102030405060708090a0b0c0d0e0f
for cipher in aes-128-cbc aes-128-ctr camellia-128-cbc; do openssl enc -$cipher -K $key -iv $key -in data | cksum; done
openssl enc -chacha20 -K $key$key -iv $key -in data | cksum
openssl mac -macopt hexkey:$key$key -in data Poly1305
openssl mac -cipher aes-128-gcm -macopt hexkey:$key -macopt hexiv:$key -in data GMAC
openssl dgst -sign rsa.pem data | cksum
openssl pkeyutl -derive -inkey ec.pem -peerkey public.pem | cksum";

/// Its assembly keeps tables among the code, so a breakpoint in the wrong place changes a result.
#[test]
#[ignore = "needs OpenSSL 3"]
fn openssl_computes_the_same_under_a_trace() {
    let lab = Lab::new().with("OPERATIONS", OPERATIONS);
    lab.run(
        "seq 20000 >data; openssl genrsa -out rsa.pem 2048
         openssl ecparam -genkey -name prime256v1 -out ec.pem; openssl pkey -in ec.pem -pubout -out public.pem
         ln -s $(ldd $(command -v openssl) | awk '/libcrypto/ { print $3 }') lib",
    );
    let expected = lab.run(r#"sh -ec "$OPERATIONS""#);
    let mut paths = BTreeSet::new();
    // All; without AVX-512 and SHA; without AVX2 too; without AVX and AES too; without SSSE3 too.
    for mask in
        ["~0:~0", "~0:~0xe0230000", "~0:0", "~0x1200000200000000:0", "~0x1200020200000000:0"]
    {
        let trace = "isacov trace --binary lib -o trace.json";
        let traced =
            lab.run(&format!(r#"{trace} -- env 'OPENSSL_ia32cap={mask}' sh -ec "$OPERATIONS""#));
        assert_eq!(traced, expected, "{mask}");
        let report = lab.report("trace.json");
        assert!(report.is_complete());
        assert_eq!(report.0["machine"]["facts"]["OPENSSL_ia32cap"], mask);
        paths.insert(report.entered());
    }
    assert!(paths.len() >= 3, "{paths:?}");
}
