description: A checkpoint that does not read starts nothing, and is not overwritten
extends: two-stops.yaml
uncommitted:
  .ai-proj/req-7.state.json: &cut '{"req_id": 7, "stage": "dev", "evidence": [{"stage'
actions:
  - launch: {}
    expect: {exit: 2, output: [req-7.state.json, cut off], checkout: {.ai-proj/req-7.state.json: {is: *cut}}}
  - edit: {write: {.ai-proj/req-7.state.json: null}}
  - {launch: {}, expect: {exit: 3}}
  - say: It breaks while the run is parked. The run goes on from its own journal.
    edit: {write: {.ai-proj/req-7.state.json: *cut}}
  - approve: approach
    expect: {exit: 3, gates: {prd: hard}, checkout: {.ai-proj/req-7.state.json: {is: *cut}}, report: cut off}
