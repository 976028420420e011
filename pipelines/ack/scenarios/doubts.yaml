description: A warning from Test or from the Coordinator is no pass, and the next round hears what the last one did
project: ../../../examples/ack/project
inputs: {workspace: worktree, tasks: T-1}
workers:
  develop:
    write: {src/words.sh: "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
    summary: Capitals are folded with tr.
    outputs: {knowledgeApplied: [], knowledgeCandidates: []}
  retest:
    - {status: warning, summary: I could not observe the signal., outputs: {knowledgeChecks: []}}
    - &seen {outputs: {knowledgeChecks: []}}
    - *seen
  judge: {status: warning, summary: No evidence backs it.}
expect:
  exit: 1
  calls: {judge: 2}
  prompts: {develop#2: [could not observe the signal, 1. Capitals are folded], develop#3: No evidence backs it}
  checkout: {docs/ack/tasks.yaml: {contains: "status: leftover", lacks: "status: done"}}
