description: After another agent's work, what still holds is kept. No command of its checkpoint is run
extends: two-stops.yaml
files:
  app.txt: Hello NAME
  docs/req/7/prd.md: Their PRD
  docs/req/7/design.md: Their design
  docs/req/7/review.md: Their review
uncommitted:
  .ai-proj/req-7.state.json: |
    {
      "req_id": 7, "stage": "testing", "updated_at": "2026-11-01T10:20:00+08:00", "next_command": "touch $STATE/ran",
      "evidence": [{"stage": "dev", "command": "touch $STATE/ran && /req ci", "result": "pass", "artifact": "PR #123"}],
      "blockers": [{"type": "soft", "reason": "讨论摘要待用户确认", "needs": "用户"}]
    }
actions:
  - plan: {}
    expect: {output: {matches: 'is at `testing`\.\s+Launching\s+accepts'}}
  - launch: {}
    expect:
      status: succeeded
      calls: {discuss: 0, specify: 0, design: 0, code: 0, review: 0, assess: 1}
      steps: {dev/ci: ok}
      gates: {carried: {type: soft, reason: 讨论摘要待用户确认}}
      state: {ran: false, staging: Hello NAME}
      branch: {docs/req/7/picked-up.json: "PR #123"}
      checkout: {.ai-proj/req-7.state.json: {contains: ['"stage": "staging"', 讨论摘要待用户确认], lacks: /req ci}}
