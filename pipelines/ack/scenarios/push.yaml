description: A branch is pushed only when the plan was given the grant
project: ../../../examples/ack/project
inputs: {tasks: T-1, workspace: worktree}
remote: [main]
workers:
  develop:
    write: {src/words.sh: "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
    outputs: {knowledgeApplied: [], knowledgeCandidates: []}
  retest: {outputs: {knowledgeChecks: []}}
  judge: {summary: Shown.}
actions:
  - launch: {}
    expect: {commits: "T-1: Slugs are in small letters", sh: test "$(git ls-remote --heads origin | wc -l)" = 1}
  - edit: {run: git checkout docs/ack}
  - launch: {allow: [push]}
    expect: {sh: git ls-remote --exit-code origin "$BRANCH"}
