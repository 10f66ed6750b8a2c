//! What holds for every format.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{Part, read};
use crate::testing::seeded;

const JUNIT: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="outer"><testsuite name="inner">
  <testcase name="plain &amp; é" time="0.5"/>
  <testcase classname="Add" name="Wide"><failure message="a &lt; b">a &lt; b<![CDATA[
at add.cc]]></failure></testcase>
  <testcase classname="Add" name="Sve" status="notrun"/>
  <testcase classname="Add" name="Flaky"><flakyFailure message="once"/></testcase>
</testsuite></testsuite></testsuites>
"#;

const LIT: &str = r##"{"__version__": [23, 1, 8], "tests": [
  {"name": "OffloadTest-vk :: Wave/v1.2/sum.test", "code": "XFAIL", "output": "# | Test failed: Out\n# | Expected:\n# | Format: Float32\n# | Data: [ 1,\n# |   2 ]\n# | ...\n# | Got:\n# | Format: Float32\n# | Data: [ 1, 2 ]\n# | ...\n# | Full Hex representation of Actual Buffer Values:\n# | [ 0x3f800001, 0x40000000 ]\n"},
  {"name": "OffloadTest-vk :: half.test", "code": "UNSUPPORTED", "output": "Test requires the following unavailable features: Half, Int64"}
]}
"##;

const NATIVE: &str = r#"{"commit": "c", "machine": {"features": ["avx2"]},
 "results": [{"test": "t", "status": "fail", "observed": [[1, "-0"], [2.5]], "type": "f16"}],
 "kernels": [{"name": "k", "uses": ["avx2"]}], "histograms": [{"kernels": {"k": {"avx2": 1}}}]}
"#;

const MIX: &str = "# Mix output version 10
# $dynamic-counts
*isa-set-AVX2 99
*total 99
# END_DYNAMIC_STATS
# $dynamic-counts-for-function: dot(int)  IMG: C:\\my build\\a.exe at [0x10, 0x20)  50%
*isa-set-AVX512_VNNI_256     2
*total                       2
# $global-dynamic-counts
*isa-set-AVX512_VNNI_256     2
*isa-set-I86                 2
REP_MOVSQ                    2
VPDPBUSD                     2
*total                       4
";

const SAMPLES: [&str; 4] = [JUNIT, LIT, NATIVE, MIX];

pub fn parse(text: &str) -> Part {
    read(text.as_bytes()).unwrap()
}

/// Each result as `test: status`, with a star if it was retried.
pub fn rows(part: &Part) -> Vec<String> {
    let results = part.contents.results.iter();
    results
        .map(|it| format!("{}: {}{}", it.test, it.status, if it.retried { "*" } else { "" }))
        .collect()
}

fn error(text: &str) -> String {
    read(text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn junit_cases_become_attempts() {
    let part = parse(JUNIT);
    assert_eq!(
        rows(&part),
        [
            "outer.inner.plain & é: pass",
            "Add.Wide: fail",
            "Add.Sve: skip",
            "Add.Flaky: fail*",
            "Add.Flaky: pass"
        ]
    );
    assert_eq!(part.contents.results[1].detail.as_ref().unwrap().message, "a < b\nat add.cc");
}

#[test]
fn lits_json_and_xml_land_on_the_same_rows() {
    let json = parse(LIT);
    assert_eq!(rows(&json), ["Wave/v1_2/sum.test: xfail", "half.test: unsupported"]);
    let [first, second] = [0, 1].map(|index| json.contents.results[index].detail.clone().unwrap());
    assert_eq!(first.values.observed.unwrap().preview(8), "[1.0000001, 2]");
    assert_eq!(first.values.expected.unwrap().preview(8), "[1, 2]");
    assert_eq!(second.missing, ["Half", "Int64"]);

    let xml = parse(
        r#"<testsuites time="1"><testsuite name="OffloadTest-vk" tests="2" failures="0" skipped="1">
        <testcase classname="OffloadTest-vk.Wave/v1_2" name="sum.test"/>
        <testcase classname="OffloadTest-vk.OffloadTest-vk" name="half.test"><skipped message="Unsupported configuration"/></testcase>
        </testsuite></testsuites>"#,
    );
    assert_eq!(rows(&xml), ["Wave/v1_2/sum.test: pass", "half.test: unsupported"]);
    assert_eq!((xml.stated, xml.warnings.len()), (json.stated, 1));
}

#[test]
fn a_mix_is_counted_once_and_is_complete_only_if_its_rows_add_up() {
    let histogram = |text: &str| serde_json::to_value(&parse(text).contents.histograms[0]).unwrap();
    let whole = histogram(MIX);
    assert_eq!(whole["features"], serde_json::json!({"avx512vl": 2, "avx512vnni": 2}));
    assert_eq!(whole["mnemonics"], serde_json::json!({"movsq": 2, "vpdpbusd": 2}));
    assert_eq!(whole["complete"], serde_json::json!(["features", "mnemonics"]));
    for damaged in [MIX.replace("*isa-set-I86 ", "*edited "), MIX.replace("I86", "AVX11_FUTURE")] {
        assert_eq!(histogram(&damaged)["complete"], serde_json::json!(["mnemonics"]));
    }
}

#[test]
fn a_file_as_users_save_it_reads_like_a_clean_one() {
    for sample in SAMPLES {
        let utf16 = |unit: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{sample}").encode_utf16().flat_map(unit).collect()
        };
        let variants: [Vec<u8>; 6] = [
            format!("\u{feff}{sample}").into(),
            sample.replace('\n', "\r\n").into(),
            format!("\n\n{sample}\n\n").into(),
            format!("$ cat results\nRun 41, nightly\n{sample}").into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for (number, variant) in variants.iter().enumerate() {
            assert_eq!(read(&variant[..]).unwrap(), parse(sample), "variant {number}");
        }
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    for sample in [JUNIT, LIT, NATIVE] {
        for end in 0..sample.trim_end().len() {
            assert!(read(&sample.as_bytes()[..end]).is_err(), "{end} bytes of {sample}");
        }
    }
    assert!((0..MIX.rfind('4').unwrap()).all(|end| read(&MIX.as_bytes()[..end]).is_err()));
}

#[test]
fn no_entity_is_expanded() {
    let declared = r#"<!DOCTYPE t [<!ENTITY big "x">]>"#;
    for case in [r#"<testcase name="&big;"/>"#, "<testcase><failure>&big;</failure></testcase>"] {
        assert!(
            error(&format!("{declared}\n<testsuite>{case}</testsuite>"))
                .starts_with("line 2: the entity `&big;`")
        );
    }
    assert_eq!(error(&"<testsuite>".repeat(100)), "line 1: over the limit of 64 levels of nesting");
}

proptest! {
    #![proptest_config(seeded(3000))]

    /// Splices pieces of the samples, and stray bytes, into one another.
    #[test]
    fn no_input_makes_a_parser_panic(
        sample in select(&SAMPLES[..]),
        edits in vec((any::<Index>(), 0..12_usize, select(&SAMPLES[..]), any::<Index>(), 0..40_usize, vec(any::<u8>(), 0..2)), 1..4),
    ) {
        let mut bytes = sample.as_bytes().to_vec();
        for (at, removed, source, from, length, stray) in edits {
            let at = at.index(bytes.len() + 1);
            let piece = source.bytes().skip(from.index(source.len())).take(length);
            bytes.splice(at..bytes.len().min(at + removed), piece.chain(stray));
        }
        match read(&bytes[..]) {
            Ok(part) => prop_assert!(part.contents.results.iter().all(|result| !result.test.is_empty())),
            Err(error) => prop_assert!(error.to_string().len() < 1000),
        }
    }
}
