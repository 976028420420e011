description: A message that the repository's hook refuses goes back to the coder before a review is paid for
vars: {check: sh test.sh}
inputs: {task: Greet properly}
files:
  test.sh: grep -q Hello greeting.txt
  hooks/commit-msg: |
    #!/bin/sh
    grep -q '^fix: ' "$1" || { echo "the subject must start with fix:"; exit 1; }
workers:
  implement:
    - {write: {greeting.txt: Hello}}
    - {outputs: {commit_message: "fix: greet properly"}}
  review: {outputs: {concerns: []}}
actions:
  - edit: {run: git config core.hooksPath hooks}
  - launch: {}
    expect:
      calls: {implement: 2, review: 1}
      prompts: {implement: "must start with fix:"}
      commits: {contains: "fix: greet properly"}
