description: >-
  Tasks that share no file run side by side, escalate when they fail, and are held to code_constraints. One that will
  not merge is done again afterwards
extends: full.yaml
vars: {risk_reports: false}
inputs: {mode: minimal}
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
      implementation: {serial_task: {max_retries_per_task: 1}, parallel: {enabled: true}}
      reporting: {coverage_target: 80, zero_skip_required: true}
      redteam: {enabled: false}
    model_routing: {phases: {phase_5: {tier: fast, escalate_on_failure_to: deep}}}
    code_constraints: {max_file_lines: 2, forbidden_patterns: [{pattern: ^TODO, message: Finish it.}]}
workers:
  # Each waits for the other to have started, so they cannot pass one after the other.
  "*[1.1]/implement":
    - write: {src/hello.txt: "Hello\nTODO more\n"}
      run: &meet touch "$STATE/$ITEM"; for _ in $(seq 600); do [ -e "$STATE/1.1" ] && [ -e "$STATE/1.2" ] && exit; sleep 0.1; done; exit 1
    - write: {src/hello.txt: "Hello\n", README.md: It greets.}
  "*[1.2]/implement":
    - {write: {src/bye.txt: "Goodbye\nand\nfarewell\n"}, run: *meet}
    - write: {src/bye.txt: "Goodbye\n", README.md: It takes leave.}
    - write: {src/bye.txt: "Goodbye\n", README.md: It does both.}
  resolve: {status: failed}
actions:
  - launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - approve: confirm
    expect:
      status: succeeded
      models: {"branches[1.1]/implement": [fast, deep]}
      prompts:
        "branches[1.1]/implement": [Finish it., TODO more]
        "branches[1.2]/implement": src/bye.txt has grown past 2 lines
      calls: {"tasks[1.1]/implement": 0, "tasks[1.2]/implement": 1}
      report: "Evidence: verified"
      branch:
        README.md: It does both.
        src/hello.txt: {is: Hello}
        src/bye.txt: {is: Goodbye}
        openspec/changes/add-greetings/context/phase5-task-breakdown.md: ["[x] 1.1", "[x] 1.2"]
