description: Nothing advances, and the checkpoint stays as it is, while it holds a hard blocker
extends: anti-pattern-redoing-passed-stages.yaml
uncommitted:
  .ai-proj/req-7.state.json: |
    {
      "req_id": 7, "stage": "testing", "updated_at": "2026-11-01T10:20:00+08:00", "next_command": "touch $STATE/ran",
      "evidence": [{"stage": "dev", "command": "touch $STATE/ran && /req ci", "result": "pass", "artifact": "PR #123"}],
      "blockers": [{"type": "hard", "reason": "The test account is locked", "needs": "security"}]
    }
actions:
  - launch: {}
    expect:
      exit: 3
      gates: {blocker: {reason: [The test account is locked, security]}}
      steps: {ci: absent}
      checkout: {.ai-proj/req-7.state.json: [The test account is locked, "2026-11-01T10:20:00"]}
  - approve: blocker
    expect: {status: succeeded, checkout: {.ai-proj/req-7.state.json: {lacks: locked}}}
