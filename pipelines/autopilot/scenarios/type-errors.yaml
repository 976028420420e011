description: A type error in a test goes to a worker who may edit tests, and a second repair hears of the first
extends: full.yaml
vars: {risk_reports: false}
inputs: {mode: minimal}
files:
  types.sh: "! grep -Hn untyped tests/*.sh src/*"
  .claude/autopilot.config.yaml: |
    version: "1.0"
    services: {}
    test_suites:
      unit: {command: sh run-tests.sh, type: unit, junit: junit.xml}
      types: {command: sh types.sh, type: typecheck}
    phases:
      requirements: {agent: general-purpose}
      testing: {agent: general-purpose, gate: {min_test_count_per_type: 3, required_test_types: [unit]}}
      implementation: {serial_task: {max_retries_per_task: 3}, tdd_mode: true, tdd_refactor: false}
      reporting: {coverage_target: 80, zero_skip_required: true}
      redteam: {enabled: false}
workers:
  "*[1.1]/write_tests":
    - {write: {tests/hello.sh: "check 'says hello' true"}, outputs: {stubs: []}}
    - {write: {tests/hello.sh: "check 'says hello' 'grep -q Hello src/hello.txt' # untyped"}, outputs: {stubs: []}}
  "*[1.2]/implement": {write: {src/bye.txt: "Goodbye\nuntyped\n"}}
  mend_tests:
    - {summary: I looked.}
    - {summary: I looked again.}
    - write: {tests/hello.sh: "check 'says hello' 'grep -q Hello src/hello.txt'"}
  repair:
    - {write: {src/bye.txt: "Goodbye\nstill untyped\n"}, summary: I added a word.}
    - write: {src/bye.txt: "Goodbye\n"}
actions:
  - {launch: {}, expect: {exit: 3}}
  - approve: confirm
    expect:
      status: succeeded
      calls: {mend_tests: 3, repair: 2}
      prompts: {"*[1.1]/write_tests": RED must fail, mend_tests: "tests/hello.sh:1", repair#2: I added a word.}
