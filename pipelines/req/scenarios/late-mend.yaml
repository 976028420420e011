description: A mend made in staging is reviewed, and passes the acceptance tests, before it is deployed
extends: smoke-repaired.yaml
vars: {test: "if grep careless app.txt; then exit 1; fi"}
workers:
  "rounds[2]/tries[1]/code": {write: {app.txt: hushed}, outputs: {scope_change: ""}}
  "rounds[2]/tries[1]/review": {outputs: {defects: [It only hides the error.]}}
  "rounds[2]/tries[2]/code": {write: {app.txt: careless}, outputs: {scope_change: ""}}
actions:
  - launch: {}
    expect:
      status: succeeded
      steps: {"rounds[2]/acceptance_tests": failed, "rounds[2]/deploy": absent, "rounds[3]/acceptance_tests": ok}
      prompts:
        "rounds[2]/tries[1]/review": [bad logs, +hushed]
        "rounds[2]/tries[2]/code": It only hides the error.
        "rounds[3]/code": careless
      programs: {deploy: 2}
      state: {staging: Hello NAME}
