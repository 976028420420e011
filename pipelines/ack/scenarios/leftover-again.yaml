description: The Developer cannot rewrite the black-box test, and a leftover that is tried again keeps its earlier evidence
project: ../../../examples/ack/project
inputs: {workspace: worktree, tasks: T-1}
files:
  docs/ack/project.md: |
    - Source paths: `src`
    - Test paths: `tests`
    - White-box command: `true`
    - Black-box command: `sh tests/passes.sh`
  tests/passes.sh: grep -q Mended src/words.sh
x-nothing: &nothing {knowledgeApplied: [], knowledgeCandidates: []}
workers:
  develop:
    - &cheat {write: {tests/passes.sh: "true"}, outputs: *nothing}
    - *cheat
    - *cheat
    - {run: "echo '# Mended' >> src/words.sh", outputs: *nothing}
  retest: {outputs: {knowledgeChecks: []}}
  judge: {summary: Shown.}
actions:
  - launch: {}
    expect:
      exit: 1
      steps: {"rounds[1]/develop": {status: failed, summary: tests/passes.sh}}
  - resume: [--redo, "work[T-1]/rounds"]
    expect:
      sh: |
        runner validate --strict docs/ack
        test "$(grep -c 'outcome: failed' docs/ack/tasks.yaml) $(grep -c 'outcome: passed' docs/ack/tasks.yaml)" = "3 1"
