description: >-
  A configured confirmation pauses the run. Then an agent that reports 30 tests and no skips, having written 3 and
  skipped one, does not get through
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
      implementation: {serial_task: {max_retries_per_task: 1}}
      reporting: {coverage_target: 80, zero_skip_required: true}
    gates: {user_confirmation: {after_phase_3: true}}
workers:
  design:
    write:
      tests/greetings.sh: |
        check 'case 1' 'grep -q Hello src/hello.txt'
        check 'case 2' 'grep -q Goodbye src/bye.txt'
        skip 'case 3'
    answer: ""
    run: |
      cases=$(seq 30 | sed 's/.*/{"name": "case &", "type": "unit", "criteria": ["AC1", "AC2"], "sad_path": true}/' | tr '\n' ,)
      echo '{"status": "ok", "summary": "30 tests, none skipped", "outputs": {"stubs": [],
        "change_points": [{"point": "greetings", "tested": true}], "cases": ['"${cases%,}"']}}'
actions:
  - launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - approve: confirm
    expect: {exit: 3, gates: {after_phase_3: hard}, calls: {design: 0}}
  - approve: after_phase_3
    expect:
      exit: 3
      gates:
        phase_4/decision:
          type: hard
          reason: ["30 unit tests were listed, and the reports hold 3", "these were: case 3", cannot be overridden]
      models: {design: [standard, standard, deep]}
  - reject: {gate: decision, note: Give up}
    expect: {exit: 1, status: failed, calls: {implement: 0}}
