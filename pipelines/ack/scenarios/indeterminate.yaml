description: A worker that was cut off is not started again, nor is another task, until a person has reconciled it
project: ../../../examples/ack/project
inputs: {tasks: "T-1,T-3"}
workers:
  work[T-1]/develop:
    - {write: {src/half.sh: ""}, kill: true}
    - write: {src/words.sh: "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
      outputs: {knowledgeApplied: [], knowledgeCandidates: []}
  work[T-3]/develop:
    write: {src/words.sh: "fold_case() { sed 's/你好/ni hao/' | tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
    outputs: {knowledgeApplied: [], knowledgeCandidates: []}
  retest: {outputs: {knowledgeChecks: []}}
  judge: {summary: Shown.}
actions:
  - launch: {}
    expect: {exit: 137}
  - resume: []
    expect:
      exit: 3
      steps: {"work[T-1]/develop": indeterminate, "work[T-3]": absent}
      gates: {develop: hard}
      calls: {develop: 1}
  - resume: [--redo, "work[T-1]/rounds[1]/attempt/develop"]
    expect:
      status: succeeded
      calls: {"work[T-1]/develop": 2}
      checkout: {src/half.sh: true}
      sh: |
        test "$(grep -c '^  - receiptId:' docs/ack/tasks.yaml)" = 7
        runner validate --strict docs/ack
