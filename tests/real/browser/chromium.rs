//! Headless Chromium, driven through the DevTools protocol on a pair of pipes.

use std::io::{BufRead as _, BufReader, Write as _};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct Chromium {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// Every event so far.
    pub events: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Chromium {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        // It reads commands on descriptor 3 and answers on 4. As root, as in CI, its sandbox refuses to start.
        let script = "exec chromium --headless --no-sandbox --disable-gpu --remote-debugging-pipe \
                      --user-data-dir=\"$HOME/profile\" 3<&0 4>&1 </dev/null >/dev/null 2>&1";
        let mut command = Command::new("sh");
        command.args(["-c", script]).env("HOME", profile.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self { child, replies, session: None, calls: 0, events: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        ["Page.enable", "Network.enable", "Log.enable", "Runtime.enable"]
            .iter()
            .for_each(|method| _ = browser.call(method, json!({})));
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        assert_ne!(self.replies.read_until(0, &mut message).unwrap(), 0, "chromium is missing or has ended");
        serde_json::from_slice(&message[..message.len() - 1]).unwrap()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let message = self.try_call(method, params);
        assert!(message["error"].is_null(), "{method}: {message}");
        message["result"].clone()
    }

    fn try_call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        write!(self.child.stdin.as_mut().unwrap(), "{request}\0").unwrap();
        loop {
            let message = self.receive();
            if message["id"] == self.calls {
                return message;
            }
            self.events.push(message);
        }
    }

    pub fn open(&mut self, file: &Path, width: u32, scheme: &str) {
        self.set_window(width, scheme);
        self.visit(&format!("file://{}", file.display()));
    }

    /// Makes the window `width` pixels wide, for someone who prefers the `light` or the `dark` scheme.
    pub fn set_window(&mut self, width: u32, scheme: &str) {
        let window = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": width < 600});
        self.call("Emulation.setDeviceMetricsOverride", window);
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn visit(&mut self, url: &str) {
        let seen = self.events.len();
        self.call("Page.navigate", json!({"url": url}));
        while self.events[seen..].iter().all(|event| event["method"] != "Page.loadEventFired") {
            let event = self.receive();
            self.events.push(event);
        }
    }

    /// The value of an expression in the page.
    #[track_caller]
    pub fn ask(&mut self, expression: &str) -> Value {
        let reply = self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}));
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].clone()
    }

    /// Waits until an expression in the page is true. The page may be replaced by another meanwhile.
    #[track_caller]
    pub fn wait_for(&mut self, expression: &str) {
        let request = json!({"expression": format!("Boolean({expression})"), "returnByValue": true});
        for _ in 0..1200 {
            if self.try_call("Runtime.evaluate", request.clone())["result"]["result"]["value"] == true {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        panic!("`{expression}` never held on:\n{}", self.ask("document.body.innerText").as_str().unwrap());
    }

    #[track_caller]
    pub fn wait_for_text(&mut self, text: &str) {
        self.wait_for(&format!("document.body.innerText.includes({})", json!(text)));
    }

    /// Clicks the middle of an element with the mouse, once it is there and enabled.
    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let element = format!("document.querySelector({})", json!(selector));
        self.wait_for(&format!("document.readyState == 'complete' && {element} && !{element}.disabled"));
        self.ask(&format!("{element}.scrollIntoView({{block: 'center'}})"));
        let middle = self.ask(&format!(
            "(box => [box.x + box.width / 2, box.y + box.height / 2])({element}.getBoundingClientRect())"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": middle[0], "y": middle[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Types into the field that has the focus.
    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn press(&mut self, key: &str) {
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key}));
    }

    pub fn set_offline(&mut self, offline: bool) {
        let conditions = json!({"offline": offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1});
        self.call("Network.emulateNetworkConditions", conditions);
    }

    /// Keeps a picture of the whole page in `target/screenshots`, for a person to look at.
    pub fn screenshot(&mut self, name: &str) {
        let (width, height) = (self.ask("innerWidth"), self.ask("Math.min(document.body.scrollHeight, 6000)"));
        let clip = json!({"x": 0, "y": 0, "width": width, "height": height, "scale": 1});
        let shot = self.call("Page.captureScreenshot", json!({"clip": clip, "captureBeyondViewport": true}));
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("screenshots");
        std::fs::create_dir_all(&folder).unwrap();
        let decode = duct::cmd!("base64", "-d").stdin_bytes(shot["data"].as_str().unwrap());
        decode.stdout_path(folder.join(format!("{name}.png"))).run().unwrap();
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Waiting closes its pipe first, at which it shuts down with all its processes.
        let _ = self.child.wait();
    }
}
