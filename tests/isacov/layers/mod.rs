//! The rules of `docs/architecture.md` on what may import what.

mod imports;

use std::path::Path;
use std::process::Command;

use imports::{Crate, show};

/// A folder of the core may use only those before it.
const CORE_ORDER: [&str; 11] = [
    "text",
    "parallel",
    "isa",
    "model",
    "formats",
    "selection",
    "results",
    "coverage",
    "triage",
    "summary",
    "render",
];

/// Each folder of the server, with those that it may use.
const SERVER_LAYERS: [(&str, &[&str]); 6] = [
    ("store", &[]),
    ("tracker", &[]),
    ("webhook", &[]),
    ("service", &["store", "tracker", "webhook"]),
    ("web", &["service", "tracker"]),
    ("cli", &["web", "service", "store", "tracker", "webhook"]),
];

/// Paths that only these folders of the server may mention.
const SERVER_CONFINED: [(&str, &[&str]); 4] = [
    ("sqlx", &["store"]),
    ("axum", &["web", "cli"]),
    ("std::fs", &["cli"]),
    ("Timestamp::now", &["service", "tracker", "cli"]),
];

/// The core does no I/O and reads no clock. It may still parse from any `std::io::Read`.
const NOT_IN_CORE: [&str; 7] = [
    "std::fs",
    "std::net",
    "std::env",
    "std::process",
    "std::time",
    "Timestamp::now",
    "Zoned::now",
];

fn read(folder: &str) -> Crate {
    Crate::in_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))
}

/// The dependencies between top-level folders that `allows` does not allow.
fn forbidden_imports(source: &Crate, allows: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let dependencies = source.dependencies();
    let forbidden = dependencies.iter().filter(|(user, used)| {
        user.first()
            .zip(used.first())
            .is_some_and(|(user, used)| user != used && !allows(user, used))
    });
    forbidden.map(|(user, used)| format!("{} -> {}", show(user), show(used))).collect()
}

/// The modules outside `allowed` folders that mention `name`.
fn mentions(source: &Crate, name: &str, allowed: &[&str]) -> Vec<String> {
    let found = source.mentions().filter(|(module, path)| {
        format!("::{}::", show(path)).contains(&format!("::{name}::"))
            && !module.first().is_some_and(|folder| allowed.contains(&folder.as_str()))
    });
    found.map(|(module, path)| format!("{} uses {}", show(module), show(path))).collect()
}

#[track_caller]
fn assert_none(violations: Vec<String>) {
    assert!(violations.is_empty(), "\n{}", violations.join("\n"));
}

#[test]
fn no_crate_has_an_import_cycle() {
    let folders =
        ["crates/core/src", "crates/probe/src", "crates/views/src", "crates/client/src", "src"];
    let cycles = folders.iter().flat_map(|folder| {
        read(folder).cycles().into_iter().map(move |cycle| format!("{folder}: {cycle}"))
    });
    assert_none(cycles.collect());
}

#[test]
fn the_core_is_pure_and_its_folders_are_in_order() {
    let core = read("crates/core/src");
    let rank = |folder: &str| CORE_ORDER.iter().position(|known| *known == folder).expect(folder);
    assert_none(forbidden_imports(&core, |user, used| rank(used) < rank(user)));
    assert_none(NOT_IN_CORE.iter().flat_map(|name| mentions(&core, name, &[])).collect());
}

#[test]
fn the_views_are_pure_too() {
    let views = read("crates/views/src");
    assert_none(NOT_IN_CORE.iter().flat_map(|name| mentions(&views, name, &[])).collect());
}

#[test]
fn the_servers_layers_import_one_way() {
    let server = read("src");
    assert_none(forbidden_imports(&server, |user, used| {
        SERVER_LAYERS.iter().any(|(layer, allowed)| *layer == user && allowed.contains(&used))
    }));
    for (name, allowed) in SERVER_CONFINED {
        assert_none(mentions(&server, name, allowed));
    }
}

#[test]
fn the_client_and_the_core_build_without_the_servers_dependencies() {
    let dependencies = |package: &str| {
        let mut tree = Command::new(env!("CARGO"));
        tree.args([
            "tree",
            "--frozen",
            "--edges=normal,build",
            "--prefix=none",
            "--package",
            package,
        ]);
        let tree = crate::support::system::run(tree.current_dir(env!("CARGO_MANIFEST_DIR")));
        Vec::from_iter(tree.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())))
    };
    let [server, client, core] = ["isacov", "isacov-client", "isacov-core"].map(dependencies);
    for name in ["sqlx", "axum", "openidconnect"].map(String::from) {
        assert!(server.contains(&name) && !client.contains(&name), "{name}");
    }
    assert!(!core.contains(&"tokio".to_owned()));
}

/// A crate from each module's path and code. The root's path is `crate`.
fn example(modules: &[(&str, &str)]) -> Crate {
    Crate::parse(&|path| modules.iter().find(|(name, _)| *name == show(path)).unwrap().1.to_owned())
}

#[test]
fn the_check_sees_each_kind_of_cycle() {
    let cycles = |root: &str, a: &str, b: &str| {
        let root = format!("mod a; mod b; {root}");
        example(&[("crate", &root), ("a", a), ("b", b), ("a::x", "use crate::b::B;"), ("a::y", "")])
            .cycles()
    };
    assert_eq!(cycles("", "use crate::b::B;", "use super::{a::A};"), ["a -> b", "b -> a"]);
    assert_eq!(cycles("", "use crate::b::B;", "fn f() { crate::a::g() }"), ["a -> b", "b -> a"]);
    assert_eq!(cycles("pub use a::A;", "use crate::b::B;", "use crate::A;"), ["a -> b", "b -> a"]);
    assert_eq!(cycles("", "mod x; mod y;", "use crate::a::y::Y;"), ["a::x -> b", "b -> a::y"]);
    assert_eq!(cycles("struct Root(a::A);", "use super::Root;", ""), ["crate -> a", "a -> crate"]);

    assert_none(cycles("pub use a::A; struct Root;", "use super::Root;", ""));
    assert_none(cycles("", "use crate::b::B;", "#[cfg(test)] mod tests { use crate::a::A; }"));
}

#[test]
fn the_check_sees_a_forbidden_import_or_name() {
    let source = example(&[
        ("crate", "mod store; mod web;"),
        ("store", "use sqlx::Row;"),
        ("web", "use crate::store::Store; fn f() { sqlx::query(); }"),
    ]);
    assert_eq!(forbidden_imports(&source, |_, _| false), ["web -> store"]);
    assert_eq!(mentions(&source, "sqlx", &["store"]), ["web uses sqlx::query"]);
}
