description: Soft gate. The summary and its grounds are recorded as unconfirmed, and the PRD is written
extends: two-stops.yaml
actions:
  - {launch: {}, expect: {exit: 3}}
  - approve: approach
    expect:
      exit: 3
      gates: {summary: soft, prd: hard}
      checkout: {.ai-proj/req-7.state.json: &summary [待用户确认, Only the first name is used., The page has no room for more.]}
      branch: {docs/req/7/notes.md: *summary}
  - approve: prd
    expect: {status: succeeded, output: Only the first name is used., report: *summary, checkout: {.ai-proj/req-7.state.json: *summary}}
