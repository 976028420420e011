description: Hard gate. Only a person lets a failing CI pass, and their reason is recorded
extends: two-stops.yaml
vars: {rounds: 2}
workers:
  code: {write: {app.txt: broken}, outputs: {scope_change: ""}}
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - approve: prd
    expect: {exit: 3, gates: {force: {type: hard, reason: broken}}, calls: {code: 2, review: 0}}
  - reject: {gate: force, note: Look at the encoding.}
    expect: {exit: 3, gates: {force: hard}, prompts: {code#3: [Look at the encoding., broken]}, calls: {review: 0}}
  - approve: force
    expect: {exit: 2, output: --note, gates: {force: hard}}
  - approve: {gate: force, note: The CI machine is at fault.}
    expect:
      status: succeeded
      calls: {code: 4, review: 1}
      branch: {docs/req/7/notes.md: [Forced bypass (dev), The CI machine is at fault.]}
      checkout: {.ai-proj/req-7.state.json: '"result": "fail"'}
      report: The CI machine is at fault.
