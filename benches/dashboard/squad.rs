//! SQUAD from PyPI, on SQLite and with one worker.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::system::{eventually, free_port, run};

pub const TOKEN: &str = "benchmark";

const SET_UP: &str = "
from django.contrib.auth.models import User
from rest_framework.authtoken.models import Token
from squad.core.models import Group
Group.objects.create(slug='g').projects.create(slug='p', is_public=True)
Token.objects.create(user=User.objects.create_superuser('u'), key='benchmark')
";

/// Installs the peers, once, and gives the folder of their commands.
pub fn install() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
    if !folder.join("bin/junit2html").exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&folder));
        run(Command::new(folder.join("bin/pip")).args([
            "install",
            "squad==1.98",
            "junit2html==31.1.4",
        ]));
    }
    // At each start, this script would download the pages' styles, which no benchmark fetches.
    let pattern = folder.join("lib/*/site-packages/squad/frontend/static/download");
    for script in glob::glob(pattern.to_str().unwrap()).unwrap() {
        fs::write(script.unwrap(), "#!/bin/sh\n").unwrap();
    }
    folder.join("bin")
}

pub struct Squad {
    pub url: String,
    /// Its database, and the uploads that it keeps.
    pub data: TempDir,
    process: Child,
    _files: TempDir,
}

impl Squad {
    pub fn start(commands: &Path) -> Self {
        let (data, files) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let settings = files.path().join("settings.py");
        fs::write(&settings, "EMAIL_BACKEND = 'django.core.mail.backends.dummy.EmailBackend'\n")
            .unwrap();
        let command = |program: &str| {
            let mut command = Command::new(commands.join(program));
            command.envs([("ENV", "production"), ("SECRET_KEY", "benchmark")]).current_dir(&files);
            command.env("DATABASE", format!("NAME={}", data.path().join("squad.db").display()));
            command
                .env("SQUAD_STORAGE_DIR", data.path())
                .env("SQUAD_STATIC_DIR", files.path().join("static"));
            command.env("SQUAD_EXTRA_SETTINGS", &settings);
            command
        };
        run(command("squad-admin").arg("migrate"));
        run(command("squad-admin").args(["shell", "--command", SET_UP]));

        let address = format!("127.0.0.1:{}", free_port());
        let mut serve = command("squad");
        serve.args(["--fast", "--workers=1", "--timeout=600", "--bind", &address]);
        let process = serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually(|| TcpStream::connect(&address).is_ok());
        Self { url: format!("http://{address}"), data, process, _files: files }
    }
}

impl Drop for Squad {
    fn drop(&mut self) {
        crate::peers::stop(&mut self.process);
    }
}
