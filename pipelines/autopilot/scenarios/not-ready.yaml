description: A missing openspec, a dead service and a suite with no tests each stop the run before any agent is paid
extends: full.yaml
files:
  .claude/autopilot.config.yaml: |
    version: "1.0"
    services: {api: {health_url: "http://localhost:1/health", name: The API}}
    test_suites:
      unit: {command: sh run-tests.sh, type: unit, junit: junit.xml, coverage: lcov.info}
    test_pyramid: {min_total_cases: 3, hook_floors: {min_total_cases: 3}}
    phases:
      requirements: {agent: general-purpose}
      testing: {agent: general-purpose, gate: {min_test_count_per_type: 3, required_test_types: [unit]}}
      implementation: {serial_task: {max_retries_per_task: 1}}
      reporting: {coverage_target: 80, zero_skip_required: true}
programs:
  openspec: exit 127
  curl: test -e "$STATE/up"
actions:
  - launch: {}
    expect: {exit: 1, output: npm install -g @fission-ai/openspec}
  - launch: {inputs: {mode: lite}}
    expect: {exit: 1, output: "The API does not answer at http://localhost:1/health. Start it"}
  - commit: {branch: main, write: {tests/core.sh: null}, run: touch "$STATE/up"}
  - launch: {inputs: {mode: lite}}
    expect: {exit: 1, output: "The suite `unit` found no tests", calls: {scan: 0, analyse: 0}}
