//! Signing in through a real OpenID Connect provider, npm's `oidc-provider`.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::system::{eventually, free_port};
use crate::support::{Answer, Server, TOKEN, assert_holds, results};

const PUBLIC_URL: &str = "https://isacov.example.com";
const ROLES: &str = "admin=group:ci,triage@p=*@example.com";

struct Provider {
    url: String,
    process: Child,
}

impl Provider {
    fn start() -> Self {
        let port = free_port();
        let mut node = Command::new("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/oidc-provider.mjs"));
        node.args([port.to_string(), format!("{PUBLIC_URL}/sign-in/oidc/callback")]);
        let process = node.stdout(Stdio::null()).spawn().unwrap();
        eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { url: format!("http://127.0.0.1:{port}"), process }
    }

    fn serve(&self, database: &str, roles: &str, secret: &str) -> Server {
        let flags = [
            "--url",
            PUBLIC_URL,
            "--oidc-issuer",
            &self.url,
            "--oidc-client-id=isacov",
            "--oidc-roles",
            roles,
        ];
        let variables = [("ISACOV_ADMIN_TOKEN", TOKEN), ("ISACOV_OIDC_CLIENT_SECRET", secret)];
        Server::start(database.to_owned(), &flags, &variables)
    }

    /// Follows the redirects as `account`, and gives the path of the callback and the cookie for it.
    fn visit(&self, server: &Server, account: &str) -> (String, String) {
        let mut answer = server.send(server.anonymous("GET", "/sign-in/oidc?next=/p/p/matrix"));
        let (handshake, mut cookies) = (answer.cookie("isacov_sign_in"), BTreeMap::new());
        loop {
            let location = answer.headers["location"].to_str().unwrap();
            if let Some(callback) = location.strip_prefix(PUBLIC_URL) {
                return (callback.to_owned(), handshake);
            }
            let url = format!("{}{}", self.url, location.trim_start_matches(&self.url));
            let jar = cookies.values().cloned().collect::<Vec<String>>().join("; ");
            answer = server
                .send(server.client.get(url).header("cookie", jar).header("x-account", account));
            for cookie in answer.headers.get_all("set-cookie") {
                let pair = cookie.to_str().unwrap().split(';').next().unwrap();
                cookies.insert(pair.split('=').next().unwrap().to_owned(), pair.to_owned());
            }
        }
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn get(server: &Server, path: &str, cookie: &str) -> Answer {
    server.send(server.anonymous("GET", path).header("cookie", cookie))
}

#[test]
#[ignore = "needs Node.js, and `npm ci` in .ci"]
fn people_get_roles_by_their_address_or_group() {
    let (provider, first) = (Provider::start(), Server::on_sqlite());
    first.upload("commit=c", json!({"results": results("t")}));
    first.post("/api/v1/projects/other/reports?commit=c&outcome=timeout", "").expect(201);
    let [server, replica] =
        [(); 2].map(|()| provider.serve(&first.database, ROLES, "client-secret"));
    assert_holds(server.text("/sign-in"), "/sign-in/oidc");
    let sign_in = |account| {
        let (callback, handshake) = provider.visit(&server, account);
        get(&replica, &callback, &handshake)
    };
    let statuses = |server: &Server, session: &str| {
        ["/p/p/actions", "/p/p/settings", "/p/other"].map(|path| get(server, path, session).status)
    };

    let answer = sign_in("member");
    assert_eq!(answer.headers["location"], "/p/p/matrix");
    assert_holds(format!("{:?}", answer.headers), "HttpOnly; SameSite=Lax; Secure");
    let member = answer.cookie("isacov_session");
    assert_eq!(statuses(&server, &member), [200, 403, 404]);
    assert_holds(get(&server, "/p/p", &member).text, "member@example.com");
    assert_eq!(statuses(&server, &sign_in("operator").cookie("isacov_session")), [200; 3]);
    assert_holds(sign_in("outsider").problem(403), "has no role here");
    for account in ["cognito", "auth0", "entra"] {
        let session = sign_in(account).cookie("isacov_session");
        assert_holds(get(&server, "/p/p", &session).text, &format!("{account}@example.com"));
    }
    for account in
        ["unverified", "cognito-unverified", "entra-unverified", "entra-default", "contradictory"]
    {
        assert_holds(sign_in(account).problem(403), "no verified e-mail address");
    }
    assert_holds(sign_in("nobody").problem(403), "access_denied");

    let stricter = provider.serve(&first.database, "admin=group:ci", "client-secret");
    assert_eq!(
        statuses(&stricter, &member),
        [403, 403, 404],
        "a session follows the rules of today"
    );

    let ((callback, handshake), (_, another)) =
        (provider.visit(&server, "member"), provider.visit(&server, "member"));
    assert_holds(get(&server, &callback, &another).problem(400), "not begun in this browser");
    get(&provider.serve(&first.database, ROLES, "wrong"), &callback, &handshake).problem(502);
    get(&server, &callback, &format!("{another}; {handshake}")).expect(303);
    get(&server, &callback, &handshake).problem(502);

    drop(provider);
    server.fetch("/sign-in/oidc").problem(502);
    assert_eq!(statuses(&server, &member)[0], 200);
}
