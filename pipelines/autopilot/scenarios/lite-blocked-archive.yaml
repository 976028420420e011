description: Lite mode needs no OpenSpec. A blocking review finding stops the archive, with no override, until it is mended
extends: full.yaml
vars: {risk_reports: false}
inputs: {mode: lite}
programs: {openspec: exit 127}
workers:
  review:
    - outputs:
        findings:
          - {severity: critical, blocking: false, file: src/bye.txt, line: 1, message: The farewell lacks its stop, evidence: read it}
    - outputs: {findings: []}
  mend: {write: {src/bye.txt: "Goodbye.\n"}, outputs: {tests_needed: ""}}
actions:
  - launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - approve: confirm
    expect:
      exit: 3
      steps: {phase_2: skipped, phase_3: skipped, phase_4: skipped, phase_6: ok}
      gates: {phase_7/decision: {type: hard, reason: [The farewell lacks its stop, cannot be overridden]}}
      calls: {write_tests: 2, sum_up: 0}
      branch:
        openspec/changes/add-greetings/context/archive-readiness.json: ['"review_findings_clear": false', '"overall": "blocked"']
  - runner: [approve, $RUN, decision, --choose, override, --note, Ship it]
    expect: {exit: 2}
  - approve: {gate: decision, choose: fix, note: Add the stop}
    expect:
      status: succeeded
      programs: {openspec: 0}
      prompts: {mend: [The farewell lacks its stop, Add the stop]}
      branch:
        src/bye.txt: Goodbye.
        openspec/changes/add-greetings/context/archive-readiness.json: '"overall": "ready"'
