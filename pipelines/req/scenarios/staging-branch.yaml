description: Merging into the staging branch needs a grant of its own
extends: anti-pattern-redoing-passed-stages.yaml
allow: [staging, production]
remote: [main, staging]
vars:
  staging: {branch: staging}
actions:
  - launch: {}
    expect:
      exit: 3
      gates: {merge: {next: --allow push}}
      remote: {"staging:docs/req/7/test-report.md": false}
      programs: {deploy: 0}
  - resume: [--allow, push]
    expect:
      exit: 3
      gates: {production: hard}
      remote: {"staging:docs/req/7/test-report.md": true, "main:docs/req/7/test-report.md": false}
  - commit: {write: {app.txt: Hello dear NAME}}
  - resume: []
    expect: {exit: 3, remote: {"staging:app.txt": Hello dear NAME}, state: {staging: Hello dear NAME}}
