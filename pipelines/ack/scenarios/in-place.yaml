description: By default nothing is committed and no worktree is made, and the user's own edits are left alone
project: ../../../examples/ack/project
inputs: {tasks: T-1}
uncommitted: {README.md: My own edit}
workers:
  develop:
    write: {src/words.sh: "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
    summary: Folded with a trick of mine.
    outputs: {knowledgeApplied: [K-1@2], knowledgeCandidates: []}
  retest: {outputs: {knowledgeChecks: []}}
  judge: {summary: Shown.}
actions:
  - plan: {}
    expect: {output: {contains: [T-1 gets K-1@2, "Nothing is committed or pushed, and no worktree is made"], lacks: [K-2, K-1@1]}}
  - launch: {}
    expect:
      status: succeeded
      steps: {"verifiers[posix]/verify": ok}
      prompts:
        develop: {contains: [wherever `sh` does, use tr and sed], lacks: [K-2, parameter expansions]}
        retest: {contains: wherever `sh` does, lacks: a trick of mine}
        judge: [wherever `sh` does, "ok   T-1: HTTP2 -> http2", a trick of mine]
      models: {develop: [standard], judge: [deep]}
      checkout:
        README.md: My own edit
        src/words.sh: tr A-Z a-z
        docs/ack/tasks.yaml: ["status: done", "knowledgeRefs:\n      - K-1@2", "knowledgeApplied:", receiptHash]
      sh: |
        test "$(git rev-list --count --branches)" = 1
        test "$(git worktree list | wc -l)" = 1
        git diff --cached --quiet
        runner validate --strict docs/ack
