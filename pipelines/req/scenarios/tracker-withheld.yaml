description: An advance that was withheld never rewinds finished work, and is made up for with the grant
extends: tracker.yaml
allow: [staging]
actions:
  - edit: {run: echo analysis > "$STATE/stage"}
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - approve: prd
    expect: {status: succeeded, gates: {tracker_behind: soft}, state: {stage: analysis, notes: false}}
  - edit: {run: git merge --ff-only "$BRANCH"}
  - launch: {allow: [tracker]}
    expect:
      status: succeeded
      gates: {tracker_behind: absent}
      calls: {discuss: 1, design: 1, code: 1, review: 1}
      state: {advances: {is: "design\ndev\nreview\nintegration\ntesting\nstaging"}}
      checkout: {.ai-proj/req-7.state.json: {contains: Only the first name is used., lacks: Tracker left}}
