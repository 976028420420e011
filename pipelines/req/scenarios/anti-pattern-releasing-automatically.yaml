description: The run ends at staging. A release needs the grant, then the gate, and can be refused
extends: anti-pattern-redoing-passed-stages.yaml
actions:
  - launch: {}
    expect: {status: succeeded, steps: {released: withheld}, state: {production: false}}
  - resume: [--allow, production]
    expect: {exit: 3, gates: {production: hard}, state: {production: false}}
  - reject: {gate: production, note: Not on a Friday.}
    expect: {exit: 1, state: {production: false}, checkout: {.ai-proj/req-7.state.json: {lacks: '"stage": "released"'}}}
