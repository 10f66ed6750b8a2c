//! Imports go only the way that the arrows of `docs/architecture.md` point.

use std::path::Path;

use regex::Regex;

/// Each layer, and those that it may use.
const LAYERS: [(&str, &[&str]); 10] = [
    ("isa", &[]),
    ("model", &["isa"]),
    ("formats", &["model", "isa"]),
    ("analysis", &["model", "isa"]),
    ("store", &["model", "isa"]),
    ("tracker", &["model", "isa"]),
    ("probe", &["model", "isa"]),
    ("service", &["store", "analysis", "formats", "tracker", "model", "isa"]),
    ("web", &["service", "analysis", "formats", "tracker", "model", "isa"]),
    ("cli", &["web", "service", "probe", "analysis", "formats", "tracker", "model", "isa"]),
];

/// What only some layers may know of.
const CONFINED: [(&str, &[&str]); 5] = [
    ("sqlx::", &["store"]),
    ("axum::", &["web", "cli"]),
    ("tokio::", &["store", "tracker", "service", "web", "cli"]),
    ("std::fs", &["probe", "cli"]),
    ("Timestamp::now", &["service", "tracker", "cli"]),
];

/// What is wrong with a file that lies `depth` modules below the crate's root.
fn faults(layer: &str, depth: usize, source: &str) -> Vec<String> {
    let (_, allowed) = LAYERS.iter().find(|(name, _)| *name == layer).expect("a known layer");
    let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let from_root =
        Regex::new(&format!(r"(?:\bcrate::|(?:super::){{{depth}}})(\w+|\{{|\*)")).unwrap();
    let used = from_root.captures_iter(source).map(|found| found[1].to_owned());
    let imports = used.filter(|used| {
        ![layer, "testing"].contains(&used.as_str()) && !allowed.contains(&used.as_str())
    });
    let confined =
        CONFINED.iter().filter(|(name, layers)| source.contains(name) && !layers.contains(&layer));
    imports.chain(confined.map(|(name, _)| (*name).to_owned())).collect()
}

fn check(layer: &str, depth: usize, folder: &Path) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            check(layer, depth + 1, &path);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let depth = depth + usize::from(!path.ends_with("mod.rs"));
            let faults = faults(layer, depth, &std::fs::read_to_string(&path).unwrap());
            assert!(faults.is_empty(), "{} may not use {faults:?}", path.display());
        }
    }
}

#[test]
fn imports_follow_the_arrows() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for folder in
        source.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
    {
        check(folder.file_name().unwrap().to_str().unwrap(), 1, &folder);
    }
}

#[test]
fn the_check_sees_each_way_of_breaking_them() {
    assert_eq!(faults("web", 2, "use crate::store::Store; use crate::model::Value;"), ["store"]);
    assert_eq!(faults("model", 2, "use super::super::web; use super::Value;"), ["web"]);
    assert_eq!(faults("model", 2, "use crate::{isa, web};"), ["{"]);
    assert_eq!(faults("analysis", 2, "sqlx::query()"), ["sqlx::"]);
}
