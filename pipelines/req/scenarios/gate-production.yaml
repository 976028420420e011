description: Hard gate. With the grant, a release still waits for a person
extends: two-stops.yaml
allow: [staging, production]
actions:
  - {launch: {}, expect: {exit: 3}}
  - {approve: approach, expect: {exit: 3}}
  - approve: prd
    expect:
      exit: 3
      gates: {production: {type: hard, reason: verified on staging}}
      state: {production: false}
      checkout: {.ai-proj/req-7.state.json: ['"stage": "staging"', The production release]}
  - approve: {gate: production, note: Go ahead.}
    expect:
      status: succeeded
      state: {production: Hello NAME}
      branch: {docs/req/7/notes.md: Go ahead.}
      checkout: {.ai-proj/req-7.state.json: {contains: '"stage": "released"', lacks: '"hard"'}}
