description: Minimal mode reads a PRD, asks until it is clear, heeds a critic, and has the packet rewritten on request
extends: full.yaml
vars: {risk_reports: false}
inputs: {mode: minimal, request: docs/prd.md}
files:
  docs/prd.md: Our users want to be greeted.
  docs/house.md: Always sound friendly.
  .claude/autopilot.config.yaml: |
    version: "1.0"
    services: {}
    test_suites:
      unit: {command: sh run-tests.sh, type: unit, junit: junit.xml, coverage: lcov.info}
    test_pyramid: {min_total_cases: 3, hook_floors: {min_total_cases: 3}}
    phases:
      requirements: {agent: general-purpose, instruction_files: [docs/house.md], challenge_agents: {contrarian_after_round: 2}}
      testing: {agent: general-purpose, gate: {min_test_count_per_type: 3, required_test_types: [unit]}}
      implementation: {serial_task: {max_retries_per_task: 1}}
      reporting: {coverage_target: 80, zero_skip_required: true}
      redteam: {enabled: false}
    context_management: {squash_on_archive: false}
workers:
  analyse:
    - outputs: &unclear
        understanding: Greet somehow.
        scope: [greeting]
        files: [src/hello.txt]
        new_code: true
        clarity: {goal: 0.5, constraints: 0.5, criteria: 0.5, context: 0.5}
        questions:
          - question: In which language?
            options: [{label: English, description: As the project is}, {label: French, description: Needs a translator}]
    - outputs: {<<: *unclear, questions: []}
    - outputs: {<<: *unclear, questions: [], clarity: {goal: 0.8, constraints: 0.7, criteria: 0.7, context: 0.7}}
  challenge: {outputs: {challenge: Perhaps nobody reads greetings.}}
actions:
  - launch: {}
    expect:
      exit: 3
      gates: {question: {type: hard, reason: English (recommended)}}
      prompts: {analyse: [Our users want to be greeted., Always sound friendly.]}
  - approve: {gate: question, choose: French}
    expect:
      exit: 3
      gates: {confirm: {type: hard, reason: small feature}}
      calls: {analyse: 3, challenge: 1}
      prompts: {analyse#2: ["A: French (Needs a translator)", nobody reads greetings], analyse#3: the discussion cannot end}
  - reject: {gate: confirm, note: Leave out translations}
    expect: {exit: 3, gates: {confirm: hard}, prompts: {packet: Leave out translations}}
  - approve: confirm
    expect:
      status: succeeded
      steps: {phase_4: skipped, phase_5_5: skipped, phase_6: skipped}
      commits: ["autopilot: agree on add-greetings", "autopilot: 1.2 Say Goodbye"]
      branch: {src/hello.txt: Hello, openspec/changes/add-greetings/context/phase5-task-breakdown.md: "[x] 1.2"}
