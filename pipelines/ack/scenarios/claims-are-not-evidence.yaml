description: Test, a knowledge verifier and the Coordinator can each fail a round whose own commands pass
project: ../../../examples/ack/project
inputs: {tasks: T-1, workspace: worktree}
x-nothing: &nothing {knowledgeApplied: [], knowledgeCandidates: []}
workers:
  develop:
    - write: {src/words.sh: "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
      outputs: *nothing
    - {write: {src/fast.sh: "[[ -n $1 ]]"}, outputs: *nothing}
    - {write: {src/fast.sh: null}, outputs: *nothing}
  retest:
    - {status: failed, summary: An empty title hangs., outputs: {knowledgeChecks: []}}
    - {outputs: {knowledgeChecks: []}}
    - {outputs: {knowledgeChecks: []}}
  judge: {status: failed, summary: No test covers the second signal.}
expect:
  exit: 1
  steps: {"rounds[2]/verify": failed}
  prompts: {develop#2: An empty title hangs., develop#3: src/fast.sh}
  checkout: {docs/ack/tasks.yaml: ["status: leftover", No test covers the second signal., "rescueRef: refs/"]}
  commits: 0
