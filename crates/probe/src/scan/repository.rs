//! Turns the paths that a compiler recorded into paths within the user's repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use isacov_core::model::Location;
use itertools::Itertools;
use regex::Regex;

use super::symbol::shorten;

/// The folders in which toolchains and package managers keep other people's source. Each pattern
/// captures the path within, and perhaps the package.
static DEPENDENCY_FOLDERS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"^/rustc/[0-9a-f]+/(?<file>library/(?<package>[^/]+)/.+)",
        r"(?:/registry/src/[^/]+|^/rust/deps)/(?<file>(?<package>[^/]+?)-[0-9]+\.[0-9]+\.[^/]+/.+)",
        r"/git/checkouts/(?<file>(?<package>[^/]+)-[0-9a-f]{16}/.+)",
        r"(?:/pkg/mod/|^)(?<file>[^/]+\.[^/]+/.*@v[0-9].+)",
        r"/_deps/(?<file>[^/]+-src/.+)",
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

/// The headers of a compiler or a system. A toolchain may be installed within a checkout.
static SYSTEM_HEADERS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?:^|/)(?:lib(?:64)?/(?:gcc|gcc-cross|clang)/.*include|include/c\+\+|usr/include)/",
    )
    .expect("a valid pattern")
});

/// Where Visual Studio and the Windows SDK keep their source, and where Microsoft built its runtime.
static MICROSOFT_FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)/(?:VC/Tools/MSVC|Windows Kits|vctools/crt)/|^minkernel/")
        .expect("a valid pattern")
});

#[derive(Clone, Debug, PartialEq)]
struct SourceFile {
    path: String,
    package: Option<String>,
    is_external: bool,
}

pub struct Repository {
    checkout: Option<Checkout>,
    resolved: HashMap<String, SourceFile>,
}

struct Checkout {
    root: PathBuf,
    /// The folders that a recorded path may be relative to, likeliest first. The root is the last.
    bases: Vec<PathBuf>,
    holds_binary: bool,
}

impl Checkout {
    fn around(working: &Path, binary: &Path) -> Option<Self> {
        let folders = working.ancestors().chain(binary.ancestors().skip(1));
        let root = folders.clone().find(|folder| is_checkout(folder))?;
        let below = folders.filter(|folder| folder.starts_with(root) && *folder != root);
        let bases = below.chain([root]).unique().map(Path::to_owned).collect();
        Some(Self { root: root.to_owned(), bases, holds_binary: binary.starts_with(root) })
    }

    fn path_within(&self, path: &str) -> Option<String> {
        let within = |root: &Path, file: &Path| {
            Some(normalize(&file.strip_prefix(root).ok()?.to_string_lossy()))
        };
        let relative = |file: &Path| within(&self.root, file);
        let is_absolute = Path::new(path).is_absolute();
        if is_absolute {
            if let Ok(real) = Path::new(path).canonicalize() {
                return relative(&real);
            }
            // On Windows, a canonical path has a prefix that no compiler records.
            if let Some(removed) = within(dunce::simplified(&self.root), path.as_ref()) {
                return Some(removed);
            }
        }
        // The binary was built in another folder, or its paths were remapped.
        let starts = path.match_indices('/').map(|(slash, _)| slash + 1);
        let suffixes = (!is_absolute).then_some(0).into_iter().chain(starts).map(|at| &path[at..]);
        let mut files = suffixes
            .filter(|suffix| !suffix.starts_with("../"))
            .flat_map(|suffix| self.bases.iter().map(move |base| base.join(suffix)));
        relative(&files.find(|file| file.is_file())?)
    }
}

impl Repository {
    /// Finds the checkout that holds the working directory, or else the one that holds `binary`.
    pub fn around(binary: &Path) -> Self {
        let working =
            std::env::current_dir().and_then(|path| path.canonicalize()).unwrap_or_default();
        Self { checkout: Checkout::around(&working, binary), resolved: HashMap::new() }
    }

    pub fn relocate(&mut self, location: &mut Location) {
        let Some(recorded) = location.file.take_if(|_| !location.is_external) else { return };
        let checkout = self.checkout.as_ref();
        let file = self.resolved.entry(recorded).or_insert_with_key(|path| resolve(path, checkout));
        location.file = Some(shorten(&file.path));
        location.package = file.package.clone().or(location.package.take());
        location.is_external = file.is_external;
    }

    /// Like [`Self::relocate`], for a file whose code may be inlined into kernels.
    pub fn relocate_inlined(&mut self, location: &mut Location) {
        self.relocate(location);
        let is_foreign = |path: &str| path.starts_with("../") || SYSTEM_HEADERS.is_match(path);
        location.is_external |= location.file.as_deref().is_some_and(is_foreign);
    }

    pub fn root(&self) -> Option<&Path> {
        Some(&self.checkout.as_ref()?.root)
    }
}

fn is_checkout(folder: &Path) -> bool {
    folder.is_absolute() && folder.join(".git").exists()
}

fn resolve(recorded: &str, checkout: Option<&Checkout>) -> SourceFile {
    let path = normalize(recorded);
    if let Some(parts) = DEPENDENCY_FOLDERS.iter().find_map(|pattern| pattern.captures(&path)) {
        let package = parts.name("package").map(|name| name.as_str().replace('-', "_"));
        return SourceFile { path: parts["file"].to_owned(), package, is_external: true };
    }
    if MICROSOFT_FOLDERS.is_match(&path) {
        return SourceFile { path, package: None, is_external: true };
    }
    let Some(checkout) = checkout else {
        return SourceFile { is_external: path.starts_with("/usr/"), path, package: None };
    };
    match checkout.path_within(&path) {
        Some(path) => {
            let folders = Path::new(&path).ancestors().filter(|it| !it.as_os_str().is_empty());
            let is_in_submodule =
                folders.skip(1).any(|folder| is_checkout(&checkout.root.join(folder)));
            SourceFile { path, package: None, is_external: is_in_submodule }
        }
        None => {
            // A relative path may start from any folder, so it is external only if its binary is.
            let is_external = is_absolute_anywhere(&path) || !checkout.holds_binary;
            SourceFile { path, package: None, is_external }
        }
    }
}

/// The binary may come from another system than this one.
fn is_absolute_anywhere(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', ..] | [_, b':', b'/', ..])
}

/// Uses forward slashes, and removes `.` and `..` without asking the file system.
fn normalize(path: &str) -> String {
    let mut parts = Vec::new();
    for (index, part) in path.split(['/', '\\']).enumerate() {
        match (part, parts.last()) {
            (".", _) => {}
            ("", _) if index > 0 => {}
            ("..", Some(&last)) if !["", ".."].contains(&last) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.iter().join("/")
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_recorded_path_is_found_in_the_repository_or_is_external() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        for file in [
            "repo/.git",
            "repo/m/add.s",
            "repo/src/dot.c",
            "repo/deps/z/.git",
            "repo/deps/z/z.c",
            "other/src/dot.c",
        ] {
            fs::create_dir_all(top.join(file).parent().unwrap()).unwrap();
            fs::write(top.join(file), "").unwrap();
        }
        let top = top.to_str().unwrap();
        for (recorded, path, package, is_external) in [
            ("TOP/repo/build/../src/./dot.c", "src/dot.c", None, false),
            ("/builder/checkout/src/dot.c", "src/dot.c", None, false),
            (r"C:\a\repo\src\dot.c", "src/dot.c", None, false),
            (r"C:\a\absent.c", "C:/a/absent.c", None, true),
            (r"C:\VS\VC\Tools\MSVC\src\dot.c", "C:/VS/VC/Tools/MSVC/src/dot.c", None, true),
            ("example.com/m/add.s", "m/add.s", None, false),
            ("./generated.c", "generated.c", None, false),
            ("example.com/d@v1.2.0/add.s", "example.com/d@v1.2.0/add.s", None, true),
            ("../src/dot.c", "src/dot.c", None, false),
            ("TOP/repo/deps/z/z.c", "deps/z/z.c", None, true),
            ("TOP/other/src/dot.c", "TOP/other/src/dot.c", None, true),
            ("/builder/absent.c", "/builder/absent.c", None, true),
            ("/rustc/59807616e/library/core/src/a.rs", "library/core/src/a.rs", Some("core"), true),
            (
                "/c/registry/src/r-1/sha-1-0.10.1/src/a.rs",
                "sha-1-0.10.1/src/a.rs",
                Some("sha_1"),
                true,
            ),
            ("/go/pkg/mod/example.com/m@v1.0.0/a.s", "example.com/m@v1.0.0/a.s", None, true),
        ] {
            let [working, binary] =
                ["repo/m", "repo/build/program"].map(|it| Path::new(top).join(it));
            let found = resolve(
                &recorded.replace("TOP", top),
                Checkout::around(&working, &binary).as_ref(),
            );
            let (path, package) = (path.replace("TOP", top), package.map(str::to_owned));
            assert_eq!(found, SourceFile { path, package, is_external });
        }
    }
}
