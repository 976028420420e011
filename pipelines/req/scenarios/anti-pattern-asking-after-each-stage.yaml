description: No stage asks whether to go on, unless the user wants to go step by step
extends: anti-pattern-redoing-passed-stages.yaml
uncommitted:
  .ai-proj/req-7.state.json: |
    {
      "req_id": 7, "stage": "dev", "updated_at": "2026-11-01T10:20:00+08:00", "next_command": "touch $STATE/ran",
      "evidence": [{"stage": "dev", "command": "touch $STATE/ran && /req ci", "result": "pass", "artifact": "PR #123"}],
      "blockers": []
    }
actions:
  - launch: {inputs: {step_by_step: true}}
    expect: {exit: 3, gates: {dev/step_by_step: hard}, calls: {code: 1, review: 0}}
  - approve: step_by_step
    expect: {exit: 3, gates: {review/step_by_step: hard}}
  - edit: {run: "sed 's/\"hard\"/\"soft\"/' .ai-proj/req-7.state.json > soft && mv soft .ai-proj/req-7.state.json"}
  - launch: {}
    expect: {status: succeeded, gates: {step_by_step: absent}}
