//! What only happens at a terminal: questions, and the live board.

use std::fs::File;
use std::io::{Read as _, Write as _};
use std::os::fd::{FromRawFd as _, OwnedFd};
use std::os::unix::fs::OpenOptionsExt as _;
use std::process::Child;
use std::sync::{Arc, Mutex};

use regex::Regex;
use rustix::termios::{Winsize, tcsetwinsize};

use crate::support::{Sandbox, eventually};

const COLUMNS: u16 = 60;

/// `runner` on a pseudo-terminal.
struct Terminal {
    runner: Child,
    keyboard: File,
    shown: Arc<Mutex<Vec<u8>>>,
    /// How much of what was shown has been waited for.
    heard: usize,
}

/// Both ends of a new pseudo-terminal. No process of another test inherits either.
fn open() -> (File, OwnedFd) {
    let ours = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx").unwrap();
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(&ours);
    // SAFETY: the descriptor is open, and the second call gives a new one that nothing else owns.
    let theirs = unsafe {
        assert_eq!(libc::unlockpt(descriptor), 0);
        let theirs = libc::ioctl(descriptor, libc::TIOCGPTPEER, libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC);
        assert!(theirs >= 0);
        OwnedFd::from_raw_fd(theirs)
    };
    tcsetwinsize(&theirs, Winsize { ws_row: 24, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    (ours, theirs)
}

impl Terminal {
    fn start(project: &Sandbox, args: &[&str]) -> Self {
        let (keyboard, theirs) = open();
        let mut command = project.command(assert_cmd::cargo::cargo_bin!("runner"));
        command.args(args).env("TERM", "xterm").stdin(theirs.try_clone().unwrap());
        let runner = command.stdout(theirs.try_clone().unwrap()).stderr(theirs).spawn().unwrap();
        let (mut screen, shown) = (keyboard.try_clone().unwrap(), Arc::<Mutex<Vec<u8>>>::default());
        let record = Arc::clone(&shown);
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                record.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { runner, keyboard, shown, heard: 0 }
    }

    fn shown(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock().unwrap()).into_owned()
    }

    #[track_caller]
    fn awaits(&mut self, text: &str) -> &mut Self {
        let place = || self.shown().get(self.heard..)?.find(text);
        eventually(&format!("the terminal shows `{text}`"), || place().is_some());
        self.heard += place().unwrap() + text.len();
        self
    }

    fn types(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn exits(&mut self, code: i32) {
        eventually("runner ends", || self.runner.try_wait().unwrap().is_some());
        assert_eq!(self.runner.wait().unwrap().code(), Some(code), "{}", self.shown());
    }
}

fn with_a_gate() -> Sandbox {
    let project = Sandbox::new();
    project.pipeline(
        r#"phases:
  - {id: before, run: 'echo ran > "$OUT/before"'}
  - {id: pick, gate: hard, reason: Which way?, who: the author, options: [left, right]}
  - id: after
    run: 'echo "$SAID" > "$OUT/after"'
    env: {SAID: "{{ steps.pick.choice }}, {{ steps.pick.note }}"}"#,
    );
    project
}

#[test]
fn a_plan_is_confirmed_and_a_gate_answered_past_a_slip_of_the_finger() {
    let project = with_a_gate();
    let mut terminal = Terminal::start(&project, &["launch", "test"]);
    terminal.awaits("Launch this plan? [y/N]").types("y\n");
    terminal.awaits("[a]pprove").types("s\n").awaits("[a]pprove").types("A\n");
    terminal.awaits("2. right").types("2\n").awaits("A note").types("向右\n").exits(0);
    assert_eq!(project.output("after"), "right, 向右\n");
}

#[test]
fn neither_enter_nor_the_end_of_input_agrees_to_anything() {
    for keys in ["\n", "\u{4}"] {
        let project = with_a_gate();
        let mut terminal = Terminal::start(&project, &["launch", "test"]);
        terminal.awaits("[y/N]").types(keys).awaits("nothing was launched").exits(2);
        assert_eq!(project.output("before"), "");

        Terminal::start(&project, &["launch", "test", "--yes"]).awaits("[a]pprove").types(keys).exits(3);
        assert_eq!((project.output("before"), project.output("after")), ("ran\n".to_owned(), String::new()));
    }
}

#[test]
fn the_board_shows_an_agents_latest_action_within_the_width_and_without_its_escape_codes() {
    let mut project = Sandbox::new();
    project.env.push(("NO_COLOR".into(), "1".into()));
    project
        .agent(
            r#"printf 'Reading \033]0;title\007\033[31m%s\n' "$(seq -s 很 100)" >&2
until [ -e "$OUT/seen" ]; do sleep 0.05; done
answer ok 'Done \u001b]0;title\u0007'"#,
        )
        .pipeline("workers: {it: {}}\nbudget: {time: 1h}\nphases: [{id: work, worker: it, prompt: x}]");
    let mut terminal = Terminal::start(&project, &["launch", "test", "--yes"]);
    let board = terminal.awaits("RUNNING").awaits("Reading").awaits("…").shown();
    std::fs::write(project.out.join("seen"), "").unwrap();
    terminal.awaits("Done").awaits("succeeded").exits(0);

    let action = Regex::new(r"  \[[ 0-9.]+s\] work  Reading.*?…").unwrap().find(&board).unwrap().as_str();
    assert!(console::measure_text_width(action) <= COLUMNS.into(), "{action}");
    assert!(board.contains("left"), "{board}");
    let colour = Regex::new("\u{1b}(\\]|\\[[0-9;]*m)").unwrap();
    assert!(!colour.is_match(&terminal.shown()), "{:?}", terminal.shown());
}
