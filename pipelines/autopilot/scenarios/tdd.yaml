description: In TDD mode runner sees RED fail on an assertion and GREEN pass, and undoes a REFACTOR that breaks a test
extends: full.yaml
vars: {risk_reports: false}
files:
  .claude/autopilot.config.yaml: |
    version: "1.0"
    services: {}
    test_suites:
      unit: {command: sh run-tests.sh, type: unit, junit: junit.xml, coverage: lcov.info}
    test_pyramid: {min_total_cases: 3, hook_floors: {min_total_cases: 3}}
    phases:
      requirements: {agent: general-purpose}
      testing: {agent: general-purpose, gate: {min_test_count_per_type: 3, required_test_types: [unit]}}
      implementation: {serial_task: {max_retries_per_task: 2}, tdd_mode: true}
      reporting: {coverage_target: 80, zero_skip_required: true}
      redteam: {enabled: false}
workers:
  "*[1.1]/write_tests":
    # Like tests that do not compile, this leaves no report at all.
    - {write: {tests/hello.sh: rm junit.xml; exit 2}, outputs: {stubs: []}}
    - {write: {tests/hello.sh: "check 'says hello' 'no-such-program'"}, outputs: {stubs: []}}
    - {write: {tests/hello.sh: "check 'says hello' 'grep -q Hello src/hello.txt'"}, outputs: {stubs: []}}
  "*[1.2]/write_tests":
    - {write: {tests/bye.sh: "check 'says goodbye' 'true'"}, outputs: {stubs: []}}
    - {write: {tests/bye.sh: "check 'says goodbye' 'grep -q Goodbye src/bye.txt'"}, outputs: {stubs: []}}
  "*[1.1]/implement":
    - write: {src/hello.txt: "Hi\n", tests/hello.sh: "check 'says hello' 'true'"}
    - write: {src/hello.txt: "Hello\n"}
  "*[1.1]/tidy": {write: {src/hello.txt: "Hi\n"}}
  "*[1.2]/tidy": {write: {src/bye.txt: "Goodbye.\n"}}
actions:
  - launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - approve: confirm
    expect:
      status: succeeded
      calls: {design: 0}
      prompts:
        "*[1.1]/write_tests#2": "broke in another way: the whole suite"
        "*[1.1]/write_tests#3": "broke in another way: says hello"
        "*[1.2]/write_tests": the tests pass without the task's code
        "*[1.1]/implement": tests/hello.sh
      branch:
        src/hello.txt: Hello
        src/bye.txt: Goodbye.
        tests/hello.sh: grep
        openspec/changes/archive/2030-01-02-add-greetings/context/phase-results/phase-4-tdd-override.json: true
        openspec/changes/archive/2030-01-02-add-greetings/context/phase-results/phase5-tasks/task-1.1.json: '"reverted": true'
        openspec/changes/archive/2030-01-02-add-greetings/context/phase-results/phase-5-implement.json:
          ['"total_cycles": 2', '"green_retries": 1', '"refactor_reverts": 1']
