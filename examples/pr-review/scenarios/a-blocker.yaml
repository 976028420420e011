description: The editor keeps one of two findings, and it fails the run
inputs: {pr: 7, since: HEAD~1}
files: {README.md: A shop}
workers:
  reviews[security]/review:
    outputs: {findings: [{file: search.sh, line: 1, problem: The query reaches eval, blocks_merge: true}]}
  reviews[tests]/review:
    outputs: {findings: [{file: search.sh, line: 1, problem: A false alarm, blocks_merge: false}]}
  review: {outputs: {findings: []}}
  edit:
    outputs: {findings: [{file: search.sh, line: 1, problem: The query reaches eval, blocks_merge: true}]}
actions:
  - commit: {branch: main, write: {search.sh: eval "grep $1"}}
  - launch: {}
    expect:
      exit: 1
      calls: {review: 3, edit: 1}
      prompts: {edit: [A false alarm, eval "grep]}
      steps: {comment: withheld, verdict: {status: failed, summary: The query reaches eval}}
