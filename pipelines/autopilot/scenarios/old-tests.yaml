description: A test that was there before may be added to. An edit of it goes back once, and then a person decides
extends: full.yaml
vars: {risk_reports: false}
workers:
  design:
    - write: {tests/core.sh: "check 'the core is ready' true\n"}
      outputs: &listed
        cases:
          - {name: says hello, type: unit, criteria: [AC1], sad_path: false}
          - {name: says goodbye, type: unit, criteria: [AC2], sad_path: false}
          - {name: is never rude, type: unit, criteria: [], sad_path: true}
        change_points: [{point: greetings, tested: true}]
        stubs: []
    - {summary: The old test is in my way., outputs: *listed}
    - run: |
        cat > tests/core.sh <<'END'
        check 'the core is ready' 'grep -q ready src/core.txt'
        check 'says hello' 'grep -q Hello src/hello.txt'
        check 'says goodbye' 'grep -q Goodbye src/bye.txt'
        check 'is never rude' '! grep -rq rude src'
        END
      outputs: *listed
  "*[1.1]/implement": {status: blocked, summary: This is far enough.}
actions:
  - {launch: {}, expect: {exit: 3}}
  - approve: confirm
    expect:
      exit: 3
      prompts: {design#2: Existing tests were changed or removed in tests/core.sh}
      gates: {old_tests_changed: {type: hard, reason: [tests/core.sh, in my way]}}
  - reject: {gate: old_tests_changed, note: Keep it}
    expect: {exit: 3, steps: {phase_4: ok}, calls: {design: 3}}
