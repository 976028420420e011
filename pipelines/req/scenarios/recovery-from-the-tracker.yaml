description: With no checkpoint, one is rebuilt from the tracker
extends: tracker.yaml
actions:
  - edit: {run: echo review > "$STATE/stage"}
  - launch: {}
    expect:
      status: succeeded
      calls: {discuss: 0, design: 0, code: 0, review: 1}
      branch: {docs/req/7/requirement.md: Greet from the tracker}
      checkout: {.ai-proj/req-7.state.json: '"stage": "staging"'}
