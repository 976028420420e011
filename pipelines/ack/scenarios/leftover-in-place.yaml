description: In place, a leftover's edits are saved and named, and nothing goes on until a person has looked
project: ../../../examples/ack/project
workers:
  work[T-1]/develop:
    run: echo '# Not yet.' >> src/words.sh
    outputs: {knowledgeApplied: [], knowledgeCandidates: []}
  work[T-3]/develop:
    write: {src/words.sh: "fold_case() { sed 's/你好/ni hao/'; }\njoin_words() { tr ' ' -; }\n"}
    outputs: {knowledgeApplied: [], knowledgeCandidates: []}
  retest: {outputs: {knowledgeChecks: []}}
  judge: {summary: Shown.}
actions:
  - launch: {}
    expect:
      exit: 3
      gates: {left_edits: {type: hard, reason: [src/words.sh, refs/runner/]}}
      calls: {"work[T-1]/develop": 3, "work[T-3]/develop": 0, judge: 0}
      checkout: {src/words.sh: Not yet., docs/ack/tasks.yaml: "status: leftover"}
  - edit: {run: git checkout src}
  - approve: left_edits
    expect:
      exit: 5
      prompts: {"work[T-3]/judge": {lacks: Not yet.}}
      steps: {"work[T-1]": failed, "work[T-2]": skipped, "work[T-3]": ok}
      calls: {"work[T-1]/develop": 3}
      sh: runner validate --strict docs/ack
