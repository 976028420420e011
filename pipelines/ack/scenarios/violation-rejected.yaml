description: Rejecting a violation in place ends the run, and no worker goes on with the violation in the folder
extends: violation-in-place.yaml
inputs: {tasks: "T-1,T-3"}
actions:
  - launch: {}
    expect: {exit: 3, gates: {violation: hard}}
  - reject: {gate: violation, note: Not like this}
    expect:
      exit: 1
      status: failed
      calls: {develop: 1}
      output: [Not like this, --redo]
