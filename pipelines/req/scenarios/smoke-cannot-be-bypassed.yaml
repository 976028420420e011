description: When the rounds run out, an approval only earns one more smoke test
extends: anti-pattern-redoing-passed-stages.yaml
vars: {rounds: 1}
files: {app.txt: bad api}
actions:
  - launch: {}
    expect: {exit: 3, gates: {unverified: {reason: bad api}}}
  - approve: unverified
    expect: {exit: 1, programs: {deploy: 2}, branch: {docs/req/7/deployment.md: false}}
