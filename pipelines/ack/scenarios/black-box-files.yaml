description: Whatever the Developer may change, it is not the black-box script or the cases that it reads
project: ../../../examples/ack/project
inputs: {workspace: worktree, tasks: T-1}
files:
  docs/ack/project.md: |
    - Source paths: `src`
    - White-box command: `sh tests/unit.sh`
    - Black-box command: `sh tests/blackbox.sh`
    - Developer may change: `**`
x-nothing: &nothing {knowledgeApplied: [], knowledgeCandidates: []}
workers:
  develop:
    - {write: {tests/blackbox.sh: exit 0}, outputs: *nothing}
    - {write: {tests/cases/T-1.txt: ""}, outputs: *nothing}
    - write: {src/words.sh: "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
      run: echo '# Capitals are folded.' | tee -a tests/unit.sh >> src/slug.sh
      outputs: *nothing
  retest: {outputs: {knowledgeChecks: []}}
  judge: {summary: Shown.}
expect:
  status: succeeded
  steps:
    rounds[1]/develop: {status: failed, summary: tests/blackbox.sh}
    rounds[2]/develop: {status: failed, summary: tests/cases/T-1.txt}
