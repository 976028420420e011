description: Each stage advances the tracker, under its grant
extends: two-stops.yaml
inputs: {requirement: ""}
allow: [staging, tracker]
vars:
  tracker:
    get: ai-proj req get --id "$REQ_ID"
    tasks: ai-proj req tasks --id "$REQ_ID"
    note: ai-proj req note --id "$REQ_ID"
    next: ai-proj req next --id "$REQ_ID"
actions:
  - edit: {run: echo analysis > "$STATE/stage"}
  - launch: {}
    expect: {exit: 3, prompts: {discuss: Greet from the tracker}, state: {stage: analysis}}
  - approve: approach
    expect: {exit: 3, state: {stage: analysis, notes: [讨论结论, 待用户确认]}}
  - say: A person advances it by hand, so the run has one step less to take.
    edit: {run: echo design > "$STATE/stage"}
  - approve: prd
    expect:
      status: succeeded
      state: {advances: {is: "dev\nreview\nintegration\ntesting\nstaging"}}
