description: Soft gate. The scope is derived from the linked tasks, recorded as unconfirmed, and deployed
extends: tracker.yaml
actions:
  - edit: {run: echo testing > "$STATE/stage"}
  - launch: {}
    expect:
      status: succeeded
      gates: {deployment_scope: {type: soft, reason: {contains: &scope [待用户确认, web, the tasks linked as], lacks: wiki}}}
      state: {scope: {is: web}, notes: *scope}
      branch: {docs/req/7/notes.md: *scope}
      checkout: {.ai-proj/req-7.state.json: *scope}
      report: *scope
