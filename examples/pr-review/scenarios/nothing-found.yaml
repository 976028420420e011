description: With no finding, no editor is paid
inputs: {pr: 7, since: HEAD~1}
files: {README.md: A shop}
workers:
  review: {outputs: {findings: []}}
actions:
  - commit: {branch: main, write: {search.sh: grep -- "$1"}}
  - launch: {}
    expect: {status: succeeded, calls: {review: 3, edit: 0}}
