pub mod browser;
pub mod github;
pub mod html;
pub mod postgres;
pub mod pull_request;
pub mod server;
pub mod system;
pub mod tab;

use std::path::PathBuf;

use serde_json::{Value, json};
pub use server::{Answer, Server, TOKEN};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, PgConnection, SqliteConnection};

/// Runs each of these functions as two tests, with a new server on each database.
macro_rules! on_both_engines {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn sqlite() {
                super::$test(&mut $crate::support::Server::on_sqlite());
            }

            #[test]
            #[ignore = "needs PostgreSQL"]
            fn postgres() {
                super::$test(&mut $crate::support::on_postgres());
            }
        }
    )+};
}

pub fn on_postgres() -> Server {
    Server::on(postgres::new_database())
}

/// A file or folder of real tools' output.
pub fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("ISACOV_CORPUS").expect("ISACOV_CORPUS names the corpus"))
        .join(path)
}

/// Compares `actual` with a file of `tests/fixtures`, which `ISACOV_BLESS=1` writes anew.
pub fn assert_snapshot(name: &str, actual: &str) {
    let path = fixture(name);
    if std::env::var_os("ISACOV_BLESS").is_some() {
        std::fs::write(&path, actual).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap();
    assert!(
        stored == actual,
        "{name} has changed. Run with ISACOV_BLESS=1, and review the difference."
    );
}

pub fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", name].iter().collect()
}

/// A report's `results`, from `test:status` words.
pub fn results(words: &str) -> Value {
    let pairs = words.split_whitespace().map(|word| word.split_once(':').unwrap_or((word, "pass")));
    pairs.map(|(test, status)| json!({"test": test, "status": status})).collect()
}

/// One field of each element of a list.
pub fn pluck(list: &Value, field: &str) -> Value {
    list.as_array().expect("a list").iter().map(|item| item[field].clone()).collect()
}

#[track_caller]
pub fn assert_holds(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

impl Server {
    pub fn start_demo() -> Self {
        let mut server = Self::on_sqlite();
        server.restart_with(&["--demo"], &[("ISACOV_ADMIN_TOKEN", TOKEN)]);
        server
    }

    /// A client command for project `p` on this server, from words without quoting.
    pub fn command(&self, words: &str) -> std::process::Command {
        let mut command = server::isacov();
        command.args(words.split_whitespace());
        command.envs([
            ("ISACOV_SERVER", self.url.as_str()),
            ("ISACOV_PROJECT", "p"),
            ("ISACOV_TOKEN", TOKEN),
        ]);
        command
    }

    /// Uploads a report to project `p`, and gives its id.
    #[track_caller]
    pub fn upload(&self, query: &str, report: Value) -> i64 {
        self.post(&format!("reports?{query}"), report.to_string()).expect(201)["id"]
            .as_i64()
            .expect("an id")
    }

    /// Makes a token, and gives its secret.
    #[track_caller]
    pub fn token(&self, role: &str, project: Option<&str>) -> String {
        let wanted = json!({"name": format!("a {role} token"), "role": role, "project": project});
        self.post("/api/v1/tokens", wanted.to_string()).expect(201)["token"]
            .as_str()
            .expect("a token")
            .to_owned()
    }

    /// The statuses of each row of the matrix, as `test: status status`.
    #[track_caller]
    pub fn table(&self, query: &str) -> Vec<String> {
        let row = |row: &Value| {
            let statuses = row["cells"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|cell| cell["status"].as_str());
            format!(
                "{}: {}",
                row["test"].as_str().unwrap_or_default(),
                statuses.collect::<Vec<_>>().join(" ")
            )
        };
        self.get(&format!("matrix?{query}"))["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(row)
            .collect()
    }

    #[track_caller]
    pub fn kernel(&self, name: &str, query: &str) -> Value {
        let kernels = self.get(&format!("kernels?limit=1000&{query}"));
        let found =
            kernels["items"].as_array().into_iter().flatten().find(|kernel| kernel["name"] == name);
        found.unwrap_or_else(|| panic!("no kernel {name} in {kernels}")).clone()
    }

    /// A kernel's verdict, and then its reason if it has one.
    #[track_caller]
    pub fn verdict(&self, name: &str, query: &str) -> String {
        let kernel = self.kernel(name, query);
        [&kernel["verdict"], &kernel["reason"]]
            .into_iter()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Changes the database behind the server's back, and returns the number of rows changed.
    pub fn execute_sql(&self, sql: &'static str, blob: Vec<u8>) -> u64 {
        let execute = async {
            if self.database.starts_with("postgres:") {
                let mut connection = PgConnection::connect(&self.database).await.unwrap();
                sqlx::query(sql).bind(blob).execute(&mut connection).await.unwrap().rows_affected()
            } else {
                let options = SqliteConnectOptions::new().filename(&self.database);
                let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
                sqlx::query(sql).bind(blob).execute(&mut connection).await.unwrap().rows_affected()
            }
        };
        tokio::runtime::Runtime::new().unwrap().block_on(execute)
    }

    /// Likewise for a statement without parameters.
    pub fn execute_statement(&self, sql: &str) {
        let statement = sqlx::raw_sql(sqlx::AssertSqlSafe(sql));
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            if self.database.starts_with("postgres:") {
                let mut connection = PgConnection::connect(&self.database).await.unwrap();
                statement.execute(&mut connection).await.unwrap();
            } else {
                let options = SqliteConnectOptions::new().filename(&self.database);
                let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
                statement.execute(&mut connection).await.unwrap();
            }
        });
    }

    #[track_caller]
    pub fn settings(&self, toml: &str) {
        self.send(self.request("PUT", "settings").body(toml.to_owned())).expect(200);
    }

    #[track_caller]
    pub fn withdraw(&self, id: i64) {
        self.send(self.request("DELETE", &format!("reports/{id}"))).expect(204);
    }
}

/// What two tests gave, where they failed.
type Arrays = [Option<[u32; 4]>; 2];

/// Case D1's table, by machine and suite.
const RECONVERGENCE: [(&str, &str, Arrays); 7] = [
    ("intel", "d3d12", [None, None]),
    ("intel", "warp-d3d12", [Some([8, 9, 8, 9]), None]),
    ("intel", "clang-d3d12", [Some([8, 9, 8, 9]), Some([7, 7, 7, 7])]),
    ("intel", "clang-warp-d3d12", [Some([8, 9, 8, 9]), Some([3, 3, 3, 3])]),
    ("macos", "mtl", [None, None]),
    ("macos", "clang-mtl", [Some([8, 9, 8, 9]), Some([7, 7, 7, 7])]),
    ("qc", "warp-d3d12", [Some([8, 9, 8, 9]), None]),
];

/// Uploads that table as lit's JSON. `change` may alter what each suite's tests gave.
pub fn upload_lit(server: &Server, query: &str, code: &str, change: fn(&str, Arrays) -> Arrays) {
    for (machine, suite, got) in RECONVERGENCE {
        let tests = ["subgroup.test", "peeling.test"].into_iter().zip(change(suite, got)).map(|(name, got)| {
            let output = got.map(|got| format!("Test failed: Out\nGot:\nFormat: UInt32\nData: {got:?}\n...\n"));
            json!({"name": format!("OffloadTest-{suite} :: {name}"), "code": if got.is_some() { code } else { "PASS" }, "output": output})
        });
        let file = json!({"__version__": [18, 1, 8], "tests": tests.collect::<Value>()});
        server.upload(&format!("{query}&label.machine={machine}&label.suite={suite}"), file);
    }
}
