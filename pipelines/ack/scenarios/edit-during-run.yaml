description: What a person changes on the board during a run stays, and a task that they changed is not dispatched
project: ../../../examples/ack/project
inputs: {workspace: worktree}
workers:
  develop:
    - status: blocked
      summary: May I use tr?
      outputs: {knowledgeApplied: [], knowledgeCandidates: []}
    - write: {src/words.sh: "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
      outputs: {knowledgeApplied: [], knowledgeCandidates: []}
  retest: {outputs: {knowledgeChecks: []}}
  judge: {summary: Shown.}
actions:
  - launch: {inputs: {tasks: "T-1,T-2"}}
    expect: {exit: 3, gates: {develop: hard}}
  - edit:
      run: |
        sed 's/becomes one dash/is dropped/' docs/ack/tasks.yaml > new && mv new docs/ack/tasks.yaml
        echo '# 我的备注' >> docs/ack/tasks.yaml
  - approve: develop
    expect:
      exit: 5
      steps: {"work[T-1]": ok, "work[T-2]/unchanged": failed}
      calls: {"work[T-2]/develop": 0}
      checkout: {docs/ack/tasks.yaml: [我的备注, "is dropped\n    status: open", "status: done"]}
