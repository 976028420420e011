description: A mend that its review keeps turning down is undone, so that the next one is not built on it
extends: smoke-repaired.yaml
workers:
  "rounds[2]/code": {write: {cheat.txt: Skip the smoke test}, outputs: {scope_change: ""}}
  "rounds[2]/review": {outputs: {defects: [It only hides the error.]}}
actions:
  - launch: {}
    expect:
      status: succeeded
      calls: {"rounds[2]/code": 3, "rounds[3]/code": 1}
      prompts: {"rounds[3]/code": [The mend was undone, It only hides the error.]}
      branch: {cheat.txt: false}
