description: >-
  Scans, drift and upkeep do their work, the test account stays secret, and coverage below its target takes an override
  with a reason
extends: full.yaml
vars: {risk_reports: false}
inputs: {mode: lite}
files:
  .claude/agents/writer.md: You write warmly.
  .claude/autopilot.config.yaml: |
    version: "1.0"
    services: {}
    test_suites:
      unit: {command: sh run-tests.sh, type: unit, junit: junit.xml, coverage: lcov.info}
      login: {command: 'echo "$AUTOPILOT_TEST_PASSWORD" | grep "^hunter"', type: e2e}
    project_context: {test_credentials: {password: hunter2-secret}}
    phases:
      requirements: {agent: general-purpose}
      testing: {agent: general-purpose, gate: {min_test_count_per_type: 3, required_test_types: [unit]}}
      implementation: {serial_task: {max_retries_per_task: 1}, parallel: {domain_agents: {src/hello: {agent: writer}}}}
      redteam: {enabled: false}
      reporting:
        coverage_target: 80
        zero_skip_required: true
        format: custom
        report_commands: {markdown: "echo {change_name} > report.txt", html: no-such-program}
      code_review: {auto_fix_minor: true}
    quality_scans: {tools: [{name: lint, command: "false"}, {name: types, command: "true", blocking: true}]}
    async_quality_scans: {mutation_testing: {check_command: mutate --version, install_command: get mutate, command: mutate}}
    quality_scans_agents: {comment_accuracy: writer}
    brownfield_validation: {enabled: true}
    engineering_auto_sync: {enabled: true}
workers:
  "*[1.2]/implement": {write: {src/bye.txt: "Goodbye\nuntested\n"}}
  review: {outputs: {findings: [{severity: minor, blocking: false, file: src/hello.txt, line: 1, message: Add a stop, evidence: ""}]}}
  drift: {outputs: {drift: [src/bye.txt has a line that nothing asks for]}}
  inspect: {outputs: {findings: []}}
  mend: {outputs: {tests_needed: Test the second line.}}
  add_tests: {write: {tests/core.sh: ""}}
  polish: {write: {src/hello.txt: "Hello.\n"}}
  sync_docs: {write: {README.md: It greets.}}
  audit_tests: {outputs: {findings: [tests/core.sh repeats another]}}
actions:
  - launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - approve: confirm
    expect:
      exit: 3
      gates: {phase_6/decision: {type: hard, reason: "`unit` has 75"}}
      prompts: {"*[1.1]/implement": You write warmly., "*[1.2]/implement": {lacks: [warmly, hunter2]}}
      branch: {tests/core.sh: the core is ready}
  - approve: {gate: decision, choose: override}
    expect: {exit: 3, gates: {justification: hard}}
  - approve: {gate: justification, note: That line is a comment}
    expect:
      status: succeeded
      calls: {report: 1, sum_up: 1}
      report:
        contains: [That line is a comment, The scan, get mutate, nothing asks for, repeats another, skipped tests were not measured]
        lacks: hunter2
      branch: {src/hello.txt: Hello., README.md: It greets., report.txt: add-greetings}
      sh: '! grep -r hunter2 "$XDG_STATE_HOME"/runner --include=*.json* --include=*.log --include=*.md'
