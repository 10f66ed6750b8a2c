//! Each record against the bytes that its release wrote for `golden/upload.json`.
//!
//! Never edit a golden file: a new version gets a new one. The files hold a blob's payload
//! uncompressed, since zstd's output may change between its releases.

use std::sync::Arc;

use isacov_core::coverage::Verdict;
use isacov_core::formats;
use isacov_core::isa::Arch;
use isacov_core::model::evidence::{Catalog, Evidence, Lists, RawEvidence, SetupKey, names_in};
use isacov_core::model::{
    Attempts, Baseline, BlockIndex, BlockManifest, BlockTable, BuildId, ContentHash, Envelope,
    FailedTests, Header, IssueNumber, Kernel, KernelList, KernelSelector, KnownIssue, Layout,
    Names, Note, OrderKey, Person, Position, Report, ReportId, Revision, SessionOwner,
    SourceVersion, Stage, Statuses, Summary, TableSummary, digest,
};
use isacov_core::summary::trend::KernelCounts;
use itertools::Itertools;
use serde_json::Value;

use super::compression::{compress, decompress};
use super::*;

fn file(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/golden");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap()
}

/// Checks a blob's header byte and payload against a golden file, and returns the blob of that file.
#[track_caller]
fn assert_blob(name: &str, header: u8, written: &[u8]) -> Vec<u8> {
    assert_eq!(written[0], header, "{name}");
    let payload = decompress(&written[1..]).unwrap();
    let golden = if name.ends_with(".json") {
        assert_text(name, str::from_utf8(&payload).unwrap()).into_bytes()
    } else {
        let digits = file(name).lines().join("");
        assert_eq!(hex::encode(payload), digits, "{name} needs a new version");
        hex::decode(digits).unwrap()
    };
    [vec![header], compress(&golden).unwrap()].concat()
}

/// Checks JSON against a golden file, whatever the order of its keys, and returns that file.
#[track_caller]
fn assert_text(name: &str, written: &str) -> String {
    let golden = file(name);
    let [written_json, golden_json] = [written, &golden].map(|text| text.parse::<Value>().unwrap());
    assert_eq!(written_json, golden_json, "{name} needs a new version");
    golden
}

/// The upload, as the first report of a project.
struct Example {
    header: Header,
    names: Names,
    attempts: Attempts,
    notes: Vec<Note>,
    evidence: RawEvidence,
    lists: Lists,
}

fn example() -> Example {
    let part = formats::read(file("upload.json").as_bytes()).unwrap();
    let envelope = part.envelope.complete(jiff::Timestamp::MAX, &mut Vec::new()).unwrap();
    let report = Report { envelope, contents: part.contents };
    let summary = report.summary(part.warnings);
    let Report { envelope, mut contents } = report;

    let mut names = Names::default();
    names.extend(names_in(&contents).unique().map(str::to_owned));
    let lists = KernelList::split(&contents.kernels, envelope.machine.arch.as_ref()).into_iter();
    let lists = lists
        .map(|(binary, list)| (binary, (kernel_list::build_id(&list), Arc::new(list))))
        .collect();
    let evidence = RawEvidence::take(&mut contents, &lists, &names);
    let (attempts, notes) = Attempts::split(contents, &names);

    let key = OrderKey { at: envelope.started_at.as_microsecond(), id: Revision(2) };
    let position = Position { ahead: false, commit: key, run: key };
    let header =
        Header { id: ReportId(1), envelope, summary, position, retired: false, expired: false };
    Example { header, names, attempts, notes, evidence, lists }
}

#[test]
fn a_header_is_stored_as_released() {
    let header = example().header;
    let golden = assert_text("envelope-v1.json", &envelope::encode(&header.envelope).unwrap());
    assert_eq!(envelope::decode(&golden).unwrap(), header.envelope);

    let sharded = Envelope { shard: "2/4".parse().ok(), ..header.envelope };
    let golden = assert_text("envelope-v2.json", &envelope::encode(&sharded).unwrap());
    assert_eq!(envelope::decode(&golden).unwrap(), sharded);

    let source_url = "https://example.com/{commit}/{file}#{line}".parse().ok();
    let linked = Envelope { source_url, ..sharded };
    let golden = assert_text("envelope-v3.json", &envelope::encode(&linked).unwrap());
    assert_eq!(envelope::decode(&golden).unwrap(), linked);

    let golden = assert_text("summary-v1.json", &summary::encode(&header.summary).unwrap());
    assert_eq!(summary::decode(&golden).unwrap(), header.summary);

    let masked =
        Summary { leaks: 1, unchecked_binaries: vec!["lib.so".to_owned()], ..header.summary };
    let golden = assert_text("summary-v2.json", &summary::encode(&masked).unwrap());
    assert_eq!(summary::decode(&golden).unwrap(), masked);
}

#[test]
fn attempts_are_stored_as_released() {
    let Example { attempts, notes, .. } = example();
    let expected = example().attempts;

    let written = statuses::encode(Statuses::new(attempts.iter())).unwrap();
    let golden = assert_blob("statuses-v1.hex", 1, &written);
    assert_eq!(statuses::decode(&golden).unwrap(), Statuses::new(expected.iter()));

    let golden = assert_blob("values-v1.hex", 1, &values::encode(attempts.values).unwrap());
    assert_eq!(values::decode(&golden).unwrap(), expected.values);

    let golden = assert_blob("tags-v1.hex", 1, &tags::encode(attempts.tags).unwrap());
    assert_eq!(tags::decode(&golden).unwrap(), expected.tags);

    let golden = assert_blob("listed-v1.hex", 1, &listed::encode(&attempts.listed).unwrap());
    assert_eq!(listed::decode(&golden).unwrap(), expected.listed);

    let golden = assert_blob("notes-v1.hex", 1, &notes::encode_chunk(notes.clone()).unwrap());
    assert_eq!((0..3).map(|index| notes::decode(&golden, index).unwrap()).collect_vec(), notes);

    let batch = ["a", "b", "c", "k", "l"];
    let golden = assert_blob("names-v1.hex", 1, &names::encode(&batch).unwrap());
    assert_eq!(names::decode(&golden).unwrap(), batch);
}

#[test]
fn evidence_is_stored_as_released() {
    let Example { evidence, lists, .. } = example();
    let golden = assert_blob("evidence-v1.json", 2, &evidence::encode(&evidence).unwrap());
    assert_eq!(evidence::decode(&golden).unwrap(), evidence);

    let (_, list) = lists.values().next().unwrap();
    let golden = assert_blob("kernel-list-v1.json", 2, &kernel_list::encode(list).unwrap());
    assert_eq!(kernel_list::decode(&golden).unwrap(), **list);
}

#[test]
fn a_scan_is_stored_as_released() {
    let contents = formats::read(file("scan.json").as_bytes()).unwrap().contents;
    let golden = assert_blob("scans-v1.json", 2, &scans::encode(&contents.scans).unwrap());
    assert_eq!(scans::decode(&golden).unwrap(), contents.scans);

    let (binary, list) = KernelList::split(&contents.kernels, None).pop_first().unwrap();
    let golden = assert_blob("kernel-list-v2.json", 4, &kernel_list::encode(&list).unwrap());
    let mut unplaced = list.0.clone();
    for Kernel { location, .. } in &mut unplaced {
        (location.address, location.size, location.line) = (None, None, None);
    }
    assert_eq!(kernel_list::decode(&golden).unwrap().0, unplaced);
    assert_eq!(kernel_list::build_id(&list), kernel_list::build_id(&KernelList(unplaced)));

    let mut names = Names::default();
    names.extend(names_in(&contents).map(str::to_owned));
    let lists = [(binary, (BuildId("b".to_owned()), Arc::new(list)))].into_iter().collect();
    let placed = Layout::of(&lists, &names);
    let golden = assert_blob("layout-v1.hex", 1, &layout::encode(&placed).unwrap());
    assert_eq!(layout::decode(&golden).unwrap(), placed);
}

#[test]
fn blocks_are_stored_as_released() {
    use block_tables::Shared;

    let mut contents = formats::read(file("blocks.json").as_bytes()).unwrap().contents;
    let golden =
        assert_blob("block-hits-v1.hex", 1, &block_hits::encode(&contents.histograms).unwrap());
    let mut histograms = contents.histograms.clone();
    histograms.iter_mut().for_each(|histogram| histogram.blocks = None);
    block_hits::decode_into(&golden, &mut histograms).unwrap();
    assert_eq!(histograms, contents.histograms);

    let table = contents.kernels[0].blocks.take().unwrap();
    let golden = assert_blob("block-table-v1.hex", 1, &table.encode().unwrap());
    assert_eq!(BlockTable::decode(&golden).unwrap(), *table);

    let index = BlockIndex(vec![TableSummary {
        name: 3,
        fingerprint: table.fingerprint,
        table: ContentHash(9),
        total: 3,
        vector: table.vector.clone(),
        first_lines: vec![12],
        has_disassembly: true,
    }]);
    let golden = assert_blob("block-index-v1.hex", 1, &index.encode().unwrap());
    assert_eq!(BlockIndex::decode(&golden).unwrap(), index);

    let source = SourceVersion { digest: ContentHash(5), text: Some(ContentHash(6)) };
    let manifest = BlockManifest {
        indexes: [((BuildId("b".to_owned()), Some(Arch::X86_64)), ContentHash(4))].into(),
        sources: [("k.c".to_owned(), source)].into(),
    };
    let golden =
        assert_blob("block-manifest-v1.hex", 1, &block_tables::encode_manifest(&manifest).unwrap());
    assert_eq!(block_tables::decode_manifest(&golden).unwrap(), manifest);
}

#[test]
fn a_jits_evidence_is_stored_as_released() {
    let upload = r#"{"histograms": [{"binary": "dotnet-jit", "features": {"avx2": 1, "fma": 0},
        "emitted": {"avx2": 1, "fma": 1}, "methods": {"A::B": {"avx2": "executed", "fma": "not-executed"}},
        "complete": ["emitted"]}]}"#;
    let histograms = formats::read(upload.as_bytes()).unwrap().contents.histograms;
    let expected = RawEvidence { histograms, ..RawEvidence::default() };
    let golden = assert_blob("evidence-v2.json", 4, &evidence::encode(&expected).unwrap());
    assert_eq!(evidence::decode(&golden).unwrap(), expected);
}

#[test]
fn leaks_are_stored_as_released() {
    let upload = r#"{"leaks": [{"binary": "lib.so", "function": "f", "address": "10", "feature": "avx2",
        "mnemonic": "vpaddd", "file": "a.c", "line": 7, "external": true}]}"#;
    let expected = formats::read(upload.as_bytes()).unwrap().contents.leaks;
    let golden = assert_blob("leaks-v1.json", 2, &leaks::encode(expected.clone()).unwrap());
    assert_eq!(leaks::decode(&golden).unwrap(), expected);
}

#[test]
fn a_rollup_does_not_change_without_its_version() {
    let Example { header, evidence, lists, names, .. } = example();
    let rollup = Evidence::of(&header, &evidence, &lists, &names);
    let golden = assert_blob("evidence-rollup-v4.hex", 7, &rollup::encode(&rollup).unwrap());
    assert_eq!(rollup::decode::<Evidence>(&golden).unwrap(), rollup);

    let catalog = Catalog::of(&header, &lists, &names);
    let golden = assert_blob("catalog-rollup-v3.hex", 5, &rollup::encode(&catalog).unwrap());
    assert_eq!(rollup::decode::<Catalog>(&golden).unwrap(), catalog);
}

#[test]
fn a_known_issue_is_stored_as_released() {
    let blob = [vec![2], compress(file("known-issue-v1.json").as_bytes()).unwrap()].concat();
    let issue = known_issue::decode(5, true, &blob).unwrap();
    let values = example().attempts.values.remove(&0).unwrap();
    assert_eq!(issue.seen["a"], [values.observed, values.expected]);
    assert_eq!(issue.github, Some(IssueNumber { repo: "o/r".to_owned(), number: 3 }));
    assert_eq!(keys::filing_subject("O/R", &issue), digest(r#"["o/r",["a"],null,"os=linux"]"#));

    let kernel = KernelSelector {
        name: "k".to_owned(),
        binary: Some("lib.so".to_owned()),
        arch: Some(Arch::X86_64),
    };
    let job = [("os", "linux")].into_iter().collect();
    let failed =
        FailedTests { job, machine: "m".to_owned(), tests: [3].into(), is_about_values: false };
    let baseline = Baseline {
        commit: OrderKey { at: 7, id: Revision(2) },
        stage: Stage::Failing(vec![failed]),
    };
    let issue =
        KnownIssue { kernel: Some(kernel.clone()), baseline: Some(baseline.clone()), ..issue };
    let golden = assert_blob("known-issue-v2.json", 4, &known_issue::encode(issue).unwrap());
    let issue = known_issue::decode(5, true, &golden).unwrap();
    assert_eq!((issue.kernel, issue.baseline), (Some(kernel), Some(baseline)));
}

#[test]
fn sessions_and_the_trend_are_stored_as_released() {
    let person =
        Person { name: "n".to_owned(), email: Some("e".to_owned()), groups: vec!["g".to_owned()] };
    for (owner, golden) in [
        (SessionOwner::Token("e3b9".to_owned()), r#"{"token":"e3b9"}"#),
        (SessionOwner::Person(person), r#"{"person":{"name":"n","email":"e","groups":["g"]}}"#),
    ] {
        assert_eq!(session::encode(&owner).unwrap(), golden);
        assert_eq!(session::decode(golden).unwrap(), owner);
    }

    let counts = Verdict::ALL
        .iter()
        .map(|verdict| (*verdict, usize::from(*verdict == Verdict::Never)))
        .collect();
    let v1 = KernelCounts { by_verdict: counts, older_code: None };
    let v2 = KernelCounts { older_code: Some([(Verdict::Native, 1)].into()), ..v1.clone() };
    for (name, counts) in [("verdict-counts-v1.json", v1), ("verdict-counts-v2.json", v2)] {
        let golden = assert_text(name, &verdict_counts::encode(&counts).unwrap());
        assert_eq!(verdict_counts::decode(&golden).unwrap(), counts);
    }
}

#[test]
fn rows_have_the_keys_that_they_were_released_with() {
    let upload = file("upload.json");
    let stated = formats::read(upload.as_bytes()).unwrap().envelope;
    let envelope = example().header.envelope;
    for (key, released) in [
        (
            keys::target(&envelope.labels),
            "5809269daf2d55e988b09feecc13180c284754e4d2376d0f7297ab7c6a90b358",
        ),
        (
            keys::setup(&SetupKey::of(&envelope)),
            "77be5b05f2c01e994e3d002a6f08005456263a576f60dffb012aebc46a9508cf",
        ),
        (
            keys::upload(&[digest(upload)], &stated),
            "d1d27979f0fd592c553b6f0525b42d968c9d4c587e1763dc9f491ee6f0adc44e",
        ),
        (keys::git_ref(&envelope.git_ref()), "branch:main"),
        (keys::filing_text("t", "b"), &digest(r#"["t","b"]"#)),
    ] {
        assert_eq!(key, released);
    }
}

#[test]
fn open_problems_v1() {
    let golden = [vec![2], compress(file("open-problems-v1.json").as_bytes()).unwrap()].concat();
    let open = open_problems::decode(&golden).unwrap();
    assert_eq!(open.kernels.first().unwrap().arch, Some(Arch::X86_64));
    assert_eq!(open.leaks.first().unwrap().function, "sum");
    assert_blob("open-problems-v1.json", 2, &open_problems::encode(open).unwrap());
}

#[test]
fn a_blob_of_an_unknown_version_is_refused() {
    let mut blob = names::encode(&["a"]).unwrap();
    blob[0] = 3;
    assert!(names::decode(&blob).unwrap_err().to_string().contains("unknown version"));
    assert!(names::decode(&[]).is_err());
}
