//! Files and values that surprise: each is refused with its place, or arrives as it was written.

use super::found;
use crate::support::Sandbox;

#[test]
fn yaml_surprise() {
    let sandbox = Sandbox::new();
    sandbox.pipeline(
        "phases:
  - {id: first, run: 'touch \"$OUT/ran\"'}
  - {id: ask, gaet: hard}
  - {id: twice, run: a, run: b}
  - {id: misplaced, run: a, who: me}
  - {id: unknown, when: steps.frist.status == 'ok', run: a}
  - {id: blank, when: , run: a}
  - id: all
    parallel: [{id: a, needs: [b], run: a}, {id: b, needs: [a], run: a}]
",
    );
    let ran = sandbox.launch(&[]).exits(2);
    let places = [
        "5:15 unknown-key",
        "6:25 duplicate-key",
        "7:29 misplaced-key",
        "8:31 unknown-step",
        "9:17 wrong-type",
        "11:24 cycle",
    ];
    assert_eq!(found(&ran), places.map(|place| format!(".runner/test.yaml:{place}")));
    assert!(ran.json()["diagnostics"].as_array().unwrap().iter().all(|one| one["help"].is_string()));
    assert!(!sandbox.out.join("ran").exists());

    sandbox.write("settings.yaml", "enabled: true\n").pipeline(
        r#"inputs: {version: {default: 2.50}}
data: {settings: {source: settings.yaml, format: yaml}}
phases:
  - id: spell
    run: [sh, -c, 'echo "$A $B $C $D $*" > "$OUT/spelt"', sh, 1.10, 010, 0x1F, "{{ inputs.version }}"]
    env: {A: on, B: no, C: 1.10, D: True}
  - {id: late, read: {source: settings.yaml, format: yaml}}
  - {id: guarded, when: steps.late.outputs.enabeld, gate: hard}
"#,
    );
    let ran = sandbox.commit("Add the settings").launch(&[]).exits(1);
    assert_eq!(sandbox.output("spelt"), "on no 1.10 True 1.10 010 0x1F 2.50\n");
    assert_eq!(ran.step("guarded")["status"], "error");
}

#[test]
fn template_injection() {
    let sandbox = Sandbox::new();
    let hostile = "it's \"quoted\" $HOME $$ `touch $OUT/marker` $(touch $OUT/marker)\n{{ 7*7 }} {% if x %} {# y #}; touch $OUT/marker";
    let answer = serde_json::json!({"status": "ok", "summary": "done", "outputs": {"text": hostile}});
    std::fs::write(sandbox.out.join("answer"), answer.to_string()).unwrap();
    sandbox.agent(r#"printf %s "$PROMPT" > "$OUT/$RUNNER_STEP"; cat "$OUT/answer""#).pipeline(
        r#"inputs: {task: {}}
vars: {keep: 'printf %s > "$OUT/args"'}
workers: {reader: {}}
phases:
  - {id: first, worker: reader, prompt: "<{{ inputs.task }}>", outputs: {text: string}}
  - {id: second, worker: reader, prompt: "<{{ steps.first.outputs.text }}>"}
  - {id: env, run: 'printf %s "$TEXT" > "$OUT/env"', env: {TEXT: "{{ steps.first.outputs.text }}"}}
  - {id: stdin, run: 'cat > "$OUT/stdin"', stdin: "{{ inputs.task }}"}
  - {id: argv, run: [sh, -c, 'printf %s "$1" > "$OUT/argv"', sh, "{{ inputs.task }}"]}
  - {id: args, run: {from: vars.keep, args: ["{{ steps.first.outputs.text }}"]}}
"#,
    );
    sandbox.launch(&["-i", &format!("task={hostile}")]).exits(0);
    ["first", "second"]
        .iter()
        .for_each(|prompt| assert!(sandbox.output(prompt).contains(&format!("<{hostile}>")), "{prompt}"));
    ["env", "stdin", "argv", "args"].iter().for_each(|way| assert_eq!(sandbox.output(way), hostile, "{way}"));

    sandbox.pipeline("inputs: {task: {}}\nphases:\n  - id: unsafe\n    run: echo \"{{ inputs.task }}\"\n");
    let ran = sandbox.launch(&["-i", &format!("task={hostile}")]).exits(2);
    assert_eq!(found(&ran), [".runner/test.yaml:6:16 unsafe-command"]);
    assert!(!sandbox.out.join("marker").exists());
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let sandbox = Sandbox::new();
    let refused = |body: &str| sandbox.pipeline(body).runner(&["validate", "test"]).exits(2).says("[limit]");
    refused(&format!("description: {}\n", "x".repeat(5 << 20)));
    refused(&format!("phases: [{}]\n", "{},".repeat(60_000)));
    refused(&format!("phases: [{{id: a, assert: 'vars{}'}}]\n", ".a".repeat(100_000)));
    refused(&format!(
        "phases: [{{id: a, gate: soft, reason: '{{% if 1 %}}{}{{% endif %}}'}}]\n",
        "{% elif 2 %}".repeat(20_000)
    ));

    for level in 0..20 {
        let uses: String = (0..10).map(|copy| format!("{{id: u{copy}, use: wide{}.yaml}},", level + 1)).collect();
        let wide = if level < 8 { uses } else { "{id: end, run: make}".to_owned() };
        sandbox.write(&format!(".runner/wide{level}.yaml"), format!("version: 1\nname: wide\nphases: [{wide}]\n"));
        sandbox.write(&format!(".runner/deep{level}.yaml"), format!("extends: deep{}.yaml\n", level + 1));
    }
    refused("extends: wide0.yaml\n").says("1 error");
    refused("extends: deep0.yaml\n").says("1 error");
}

#[test]
fn ten_thousand_steps_are_well_inside_the_limits() {
    let step = |n: usize| {
        format!("  - {{id: s{n}, when: \"steps.s{}.status == 'ok'\", run: [echo, \"{{{{ run.id }}}}\"]}}\n", n - 1)
    };
    let steps: String = (1..10_000).map(step).collect();
    Sandbox::new()
        .pipeline(&format!("phases:\n  - {{id: s0, run: make}}\n{steps}"))
        .runner(&["validate", "--strict"])
        .exits(0);
}

#[test]
fn no_damage_to_a_pipeline_causes_a_panic() {
    let text = include_str!("../../fixtures/diagnostics/unknown-step.good.yaml").to_owned()
        + "inputs: {a: {type: choice, options: [x], default: x}}\nworkers: {w: {tier: [{tier: fast}]}}\n";
    let pieces =
        ["{{", "}}", "{%", "[", "]", "{", "~", "*a", "&a ", "\"", "中", "-", ": ", "\n", "1.0", "<<", "\\", "|", ""];
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    for case in 0..150 {
        let mut damaged = text.clone();
        for _ in 0..random.usize(1..3) {
            let start = damaged.floor_char_boundary(random.usize(..damaged.len()));
            let end = damaged.floor_char_boundary(start + random.usize(..6));
            damaged.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        sandbox.write(&format!(".runner/{case}.yaml"), damaged);
    }
    sandbox.runner(&["validate"]).exits(2);
}
