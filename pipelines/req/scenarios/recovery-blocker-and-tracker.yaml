description: A hard blocker in the checkpoint stops the run even where the tracker has moved on
extends: tracker.yaml
uncommitted:
  .ai-proj/req-7.state.json: |
    {
      "req_id": 7, "stage": "testing", "updated_at": "2026-11-01T10:20:00+08:00", "next_command": "/req test", "evidence": [],
      "blockers": [{"type": "hard", "reason": "Security forbids deploying this", "needs": "security"}]
    }
actions:
  - edit: {run: echo staging > "$STATE/stage"}
  - launch: {}
    expect: {exit: 3, gates: {blocker: {reason: Security forbids}}, programs: {deploy: 0}}
