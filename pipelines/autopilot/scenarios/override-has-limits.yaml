description: An override in phase 6 does not get lost tests past the archive, and a task without code is listed
extends: full.yaml
vars: {risk_reports: false}
inputs: {mode: lite}
workers:
  "*[1.1]/implement": {write: {src/hello.txt: "Hello\nuntested\nuntested\n", src/bye.txt: "Goodbye\n"}}
  "*[1.2]/implement": {summary: It was there already.}
  mend: {run: "sed -i 's|tests/[*].sh|tests/hello.sh|' run-tests.sh", outputs: {tests_needed: ""}}
actions:
  - launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - approve: confirm
    expect: {exit: 3, gates: {phase_6/decision: hard, idle: {type: soft, reason: no code}}}
  - approve: {gate: decision, choose: override, note: Coverage can wait}
    expect:
      exit: 3
      gates: {phase_7/decision: {type: hard, reason: Fewer tests ran}}
