description: A person's breaking commit that nobody mends reaches neither the staging branch nor staging
extends: anti-pattern-redoing-passed-stages.yaml
allow: []
remote: [main, staging]
vars:
  rounds: 2
  test: sh ci.sh acceptance
  staging: {branch: staging}
workers:
  code: {summary: It looks fine to me., outputs: {scope_change: ""}}
actions:
  - launch: {}
    expect: {exit: 3, gates: {permitted: hard}}
  - commit: {write: {app.txt: broken by hand}}
  - resume: [--allow, "staging,push"]
    expect:
      exit: 3
      gates: {dev/force: {reason: broken by hand}}
      programs: {deploy: 0}
      remote: {"staging:app.txt": {is: Hello NAME}}
      checkout: {.ai-proj/req-7.state.json: {matches: '"stage": "dev",\s+"updated_at"'}}
