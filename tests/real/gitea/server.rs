//! A real Gitea on loopback, with the repository `acme/shop`.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, eventually};

const PASSWORD: &str = "a-password-for-tests";

pub struct Gitea {
    server: Child,
    folder: PathBuf,
    pub url: String,
}

impl Gitea {
    /// Starts one whose repository is the sandbox's `origin`. `acme` owns it, `reviewer` may write and `outsider` may not.
    pub fn start(sandbox: &mut Sandbox) -> Self {
        let (folder, port) =
            (sandbox.root().join("gitea"), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let url = format!("http://127.0.0.1:{port}");
        fs::create_dir(&folder).unwrap();
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nLOCAL_ROOT_URL = {url}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000\n\
             [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
             [cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n[log]\nLEVEL = error\n"
        );
        fs::write(folder.join("app.ini"), settings).unwrap();
        let run = |line: &str| Ran::from(gitea(&folder, line).output().unwrap()).exits(0);
        run("migrate");
        for user in ["acme", "reviewer", "outsider"] {
            run(&format!(
                "admin user create --username {user} --password {PASSWORD} --email {user}@example.invalid --must-change-password=false"
            ));
        }
        let token = run("admin user generate-access-token --username acme --scopes all --raw").stdout;
        let token = token.split_whitespace().next_back().unwrap().to_owned();
        let server = gitea(&folder, "web").stdout(Stdio::null()).spawn().unwrap();
        let gitea = Self { server, folder, url };
        eventually("Gitea listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());

        gitea.request("acme", "POST", "user/repos", &json!({"name": "shop", "default_branch": "main"}));
        gitea.call("acme", "PUT", "collaborators/reviewer", &json!({"permission": "write"}));
        sandbox.link("curl");
        sandbox.env.extend([("GITEA_INSTANCE_URL".to_owned(), gitea.url.clone()), ("GITEA_TOKEN".to_owned(), token)]);
        sandbox.git(&["remote", "add", "origin", &format!("http://acme:{PASSWORD}@127.0.0.1:{port}/acme/shop.git")]);
        sandbox.git(&["push", "--quiet", "origin", "main"]);
        eventually("Gitea has the push", || {
            gitea.request("acme", "GET", "repos/acme/shop", &Value::Null)["empty"] == false
        });
        gitea
    }

    /// Stops the server, and starts it again after `meanwhile`.
    pub fn restart(&mut self, meanwhile: impl FnOnce()) {
        self.stop();
        meanwhile();
        self.server = gitea(&self.folder, "web").stdout(Stdio::null()).spawn().unwrap();
        eventually("Gitea listens", || TcpStream::connect(self.url.trim_start_matches("http://")).is_ok());
    }

    fn stop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }

    pub fn get(&self, path: &str) -> Value {
        self.call("acme", "GET", path, &Value::Null)
    }

    /// A request about the repository.
    #[track_caller]
    pub fn call(&self, user: &str, method: &str, path: &str, body: &Value) -> Value {
        self.request(user, method, &format!("repos/acme/shop/{path}"), body)
    }

    #[track_caller]
    pub fn request(&self, user: &str, method: &str, path: &str, body: &Value) -> Value {
        let mut curl = Command::new("curl");
        curl.env_clear().args(["--silent", "--location", "--fail-with-body", "--user", &format!("{user}:{PASSWORD}")]);
        curl.args((!body.is_null()).then(|| ["--json".to_owned(), body.to_string()]).into_iter().flatten());
        curl.args(["--request", method, &format!("{}/api/v1/{path}", self.url)]);
        serde_json::from_str(&Ran::from(curl.output().unwrap()).exits(0).stdout).unwrap_or_default()
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.stop();
    }
}

fn gitea(folder: &std::path::Path, line: &str) -> Command {
    let mut command = Command::new(which::which("gitea").expect("run .ci/gitea"));
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", folder).env("GITEA_WORK_DIR", folder);
    command.arg("--config").arg(folder.join("app.ini")).args(line.split(' ')).stdin(Stdio::null());
    command
}
