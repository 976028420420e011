description: Without the project's convention nothing is deployed, and its commands must be in the plan
extends: anti-pattern-redoing-passed-stages.yaml
files: {AGENTS.md: ""}
vars:
  staging: {deploy: ""}
workers:
  compare:
    - {summary: AGENTS.md asks for `deploy staging`., outputs: {convention: differs}}
    - {outputs: {convention: followed}}
actions:
  - launch: {}
    expect: {exit: 3, gates: {no_convention: {reason: [no AGENTS.md, --replan]}}}
  - approve: no_convention
    expect: {exit: 3, gates: {no_convention: hard}}
  - edit: {write: {AGENTS.md: Use `deploy staging` and nothing else.}, vars: {staging: {deploy: deploy elsewhere}}}
  - resume: [--replan]
    expect:
      exit: 3
      gates: {convention: {reason: asks for}}
      prompts: {compare: [and nothing else, deploy elsewhere]}
      programs: {deploy: 0}
  - edit: {vars: {staging: {deploy: deploy staging}}}
  - resume: [--replan]
    expect: {status: succeeded, programs: {deploy: {is: staging}}, calls: {assess: 1}}
