//! Real PostgreSQL: one cluster for the whole test run, with a database for each test.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::system::{free_port, is_root, run};

pub struct Cluster {
    folder: PathBuf,
    port: String,
    databases: AtomicUsize,
    /// Stops the cluster when its standard input closes, which it does however the tests end.
    _guard: Child,
}

/// The URL of a new, empty database.
pub fn new_database() -> String {
    static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::new);
    SHARED.new_database()
}

impl Cluster {
    pub fn new() -> Self {
        let port = free_port().to_string();
        let folder =
            std::env::temp_dir().join(format!("isacov-postgres-{}-{port}", std::process::id()));
        run(as_owner("initdb")
            .args([
                "--username=test",
                "--auth=trust",
                "--encoding=UTF8",
                "--no-locale",
                "--no-sync",
            ])
            .arg(&folder));
        let mut guard = as_owner("sh");
        guard
            .args(["-c", r#"read -r _; pg_ctl stop -m immediate -D "$0"; rm -r "$0""#])
            .arg(&folder);
        let _guard = guard
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let cluster = Self { folder, port, databases: AtomicUsize::new(0), _guard };
        cluster.start();
        cluster
    }

    pub fn start(&self) {
        let options = format!("-p {} -h 127.0.0.1 -k '' -c max_connections=300", self.port);
        run(as_owner("pg_ctl")
            .args(["start", "--wait", "-o", &options, "-D"])
            .arg(&self.folder)
            .arg("-l")
            .arg(self.folder.join("log")));
    }

    /// Stops it without a checkpoint, so that the next start has to recover.
    pub fn crash(&self) {
        run(as_owner("pg_ctl").args(["stop", "--wait", "-m", "immediate", "-D"]).arg(&self.folder));
    }

    pub fn new_database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        run(as_owner("createdb").args(["-h", "127.0.0.1", "-p", &self.port, "-U", "test", &name]));
        format!("postgres://test@127.0.0.1:{}/{name}", self.port)
    }
}

/// PostgreSQL refuses to run as root, and Debian keeps its programs off the path.
fn as_owner(program: &str) -> Command {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest: Option<PathBuf> = versions.map(|version| version.path().join("bin")).max();
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path =
        std::env::join_paths(newest.into_iter().chain(std::env::split_paths(&inherited))).unwrap();
    let mut command = Command::new(if is_root() { "setpriv" } else { program });
    if is_root() {
        command.args(["--reuid=postgres", "--regid=postgres", "--clear-groups", program]);
    }
    command.env("PATH", path).current_dir(std::env::temp_dir());
    command
}
