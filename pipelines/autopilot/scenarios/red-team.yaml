description: A reproducer that fails sends the code back, and blocks the run for as long as the repair does not hold
extends: full.yaml
vars: {risk_reports: false}
inputs: {mode: minimal}
workers:
  "*[1.2]/implement": {write: {src/bye.txt: "Goodbye\nhole\n"}}
  repair:
    - {summary: It is mended.}
    - write: {src/bye.txt: "Goodbye\n"}
actions:
  - launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - approve: confirm
    expect:
      exit: 3
      gates: {phase_5_5/decision: {type: hard, reason: ["FAILED: boundary", cannot be overridden]}}
      calls: {attack: 1, repair: 1, sum_up: 0}
  - approve: {gate: decision, choose: fix, note: Look in bye.txt}
    expect:
      status: succeeded
      prompts: {repair: ["FAILED: boundary", Look in bye.txt]}
      branch:
        src/bye.txt: {lacks: hole}
        openspec/changes/add-greetings/context/redteam-report.json: ['"failed_at_first": 5', '"repaired": true']
