description: Where the checkpoint and the tracker disagree, the tracker wins and the checkpoint is corrected
extends: tracker.yaml
uncommitted:
  .ai-proj/req-7.state.json: |
    {
      "req_id": 7, "stage": "staging", "updated_at": "2026-11-01T10:20:00+08:00", "next_command": "touch $STATE/ran",
      "evidence": [{"stage": "dev", "command": "touch $STATE/ran && /req ci", "result": "pass", "artifact": "PR #123"}],
      "blockers": []
    }
workers:
  code: {status: blocked, summary: The registry needs a token., outputs: {scope_change: ""}}
actions:
  - edit: {run: echo dev > "$STATE/stage"}
  - launch: {}
    expect:
      exit: 3
      gates: {code: {reason: needs a token}}
      calls: {discuss: 0, design: 0, code: 1}
      checkout: {.ai-proj/req-7.state.json: {contains: '"stage": "dev"', lacks: "PR #123"}}
