description: Full mode goes from a request to an archived change in one commit, asking only for the requirement
project: project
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
inputs: {request: Greet people and take leave of them}
programs:
  openspec: |
    case $1 in
      new) mkdir -p openspec/changes && mkdir "openspec/changes/$3" ;;
      validate) grep -q '^#### Scenario' "openspec/changes/$2"/specs/*/spec.md || { echo 'no scenario'; exit 1; } ;;
      archive) mkdir -p openspec/changes/archive && mv "openspec/changes/$2" "openspec/changes/archive/2030-01-02-$2" ;;
    esac
workers:
  scan: {outputs: {findings: Texts live in src/.}}
  research: {outputs: {findings: Nothing stands in the way.}}
  analyse:
    outputs:
      understanding: Add a greeting and a farewell.
      scope: [greeting, farewell]
      files: [src/hello.txt, src/bye.txt, README.md]
      new_code: true
      clarity: {goal: 1, constraints: 0.9, criteria: 0.9, context: 0.9}
      questions: []
  packet:
    outputs:
      change_name: add-greetings
      requirement_type: feature
      goal: Greet people and take leave of them.
      scope: [greeting, farewell]
      non_goals: [translations]
      acceptance_criteria: [{id: AC1, criterion: It says Hello}, {id: AC2, criterion: It says Goodbye}]
      decisions: [{point: language, choice: English, rationale: The project is in English}]
      risks: []
      needs_clarification: []
  propose: {write: {openspec/changes/add-greetings/proposal.md: "## Why\n"}}
  specify:
    write:
      openspec/changes/add-greetings/specs/greetings/spec.md: "#### Scenario: hello\n"
      openspec/changes/add-greetings/design.md: A file for each text.
      openspec/changes/add-greetings/tasks.md: &tasks |
        - [ ] 1.1 Say Hello (files: src/hello.txt)
        - [ ] 1.2 Say Goodbye (files: src/bye.txt)
  break_down: {write: {openspec/changes/add-greetings/context/phase5-task-breakdown.md: *tasks}}
  design:
    write:
      tests/greetings.sh: |
        check 'says hello' 'grep -q Hello src/hello.txt'
        check 'says goodbye' 'grep -q Goodbye src/bye.txt'
        check 'is never rude' '! grep -rq rude src'
    outputs:
      cases:
        - {name: says hello, type: unit, criteria: [AC1], sad_path: false}
        - {name: says goodbye, type: unit, criteria: [AC2], sad_path: false}
        - {name: is never rude, type: unit, criteria: [], sad_path: true}
      change_points: [{point: greetings, tested: true}]
      stubs: []
  "*[1.1]/write_tests": {write: {tests/hello.sh: "check 'says hello' 'grep -q Hello src/hello.txt'"}, outputs: {stubs: []}}
  "*[1.2]/write_tests": {write: {tests/bye.sh: "check 'says goodbye' 'grep -q Goodbye src/bye.txt'"}, outputs: {stubs: []}}
  "*[1.1]/implement": {write: {src/hello.txt: "Hello\n"}}
  "*[1.2]/implement": {write: {src/bye.txt: "Goodbye\n"}}
  critic: {outputs: {findings: []}}
  attack:
    write:
      tests/red-team.sh: |
        for category in boundary concurrency state dependency backward; do check "$category" '! grep -rq hole src'; done
    outputs:
      reproducers:
        - {category: boundary, name: boundary, suspicion: a hole}
        - {category: concurrency, name: concurrency, suspicion: a hole}
        - {category: state-pollution, name: state, suspicion: a hole}
        - {category: dependency-regression, name: dependency, suspicion: a hole}
        - {category: backward-incompat, name: backward, suspicion: a hole}
  review: {outputs: {findings: []}}
  report: {outputs: {assessment: Both criteria are tested., claimed_coverage: ""}}
  sum_up: {outputs: {headline: greet and take leave, account: Two texts were added., lessons: [Keep each text in a file.]}}
actions:
  - launch: {}
    expect:
      exit: 3
      gates: {confirm: {type: hard, reason: ["AC1: It says Hello", SHA-256]}}
      calls: {propose: 0}
  - approve: confirm
    expect:
      status: succeeded
      calls: {implement: 2, write_tests: 0, repair: 0, critic: 3}
      models: {packet: [deep], propose: [fast], design: [standard], implement: [deep, deep], report: [fast]}
      commits: {is: "feat(autopilot): add-greetings — greet and take leave"}
      branch:
        src/bye.txt: Goodbye
        junit.xml: false
        openspec/lessons.md: Keep each text in a file.
        openspec/changes/add-greetings/tasks.md: false
        openspec/changes/archive/2030-01-02-add-greetings/tasks.md: ["[x] 1.1", "[x] 1.2"]
        openspec/changes/archive/2030-01-02-add-greetings/context/requirement-packet.json: {matches: '"sha256": "[0-9a-f]{64}"'}
        openspec/changes/archive/2030-01-02-add-greetings/context/test-report.md: "| unit | passed | 9 | 9 | 0 | 0 | 100"
        openspec/changes/archive/2030-01-02-add-greetings/context/archive-readiness.json: '"overall": "ready"'
        openspec/changes/archive/2030-01-02-add-greetings/context/phase-results/phase-4-testing.json: '"unit": 3'
        openspec/changes/archive/2030-01-02-add-greetings/context/phase-results/phase5-tasks/task-1.2.json: src/bye.txt
        openspec/changes/archive/2030-01-02-add-greetings/context/phase-results/phase-7-summary.json: archive_path
