description: No role may change docs/ack, an agent's instructions, or what project.md gives to another
project: ../../../examples/ack/project
inputs: {workspace: worktree}
files:
  docs/ack/project.md: |
    - Source paths: `src`
    - White-box command: `true`
    - Black-box command: `true`
    - Test may change: `tests/cases`
x-nothing: &nothing {knowledgeApplied: [], knowledgeCandidates: []}
workers:
  work[T-1]/develop:
    - {write: {docs/ack/knowledge.yaml: "entries: []"}, outputs: *nothing}
    - {write: {src/deep/AGENTS.md: x, CLAUDE.md: x, src/GEMINI.md: x}, outputs: *nothing}
    - {write: {tests/cases/T-1.txt: "", tools/posix.sh: ""}, outputs: *nothing}
  work[T-3]/develop: {outputs: *nothing}
  retest:
    - {write: {src/words.sh: ""}, outputs: {knowledgeChecks: []}}
    - {write: {tests/cases/T-3.txt: "a|a"}, outputs: {knowledgeChecks: []}}
    - {outputs: {knowledgeChecks: []}}
  judge:
    - {write: {docs/product/verdict.md: x}}
    - {summary: Shown.}
expect:
  exit: 5
  steps:
    work[T-1]/rounds[1]/develop: {status: failed, summary: docs/ack/knowledge.yaml}
    work[T-1]/rounds[2]/develop: {status: failed, summary: [src/deep/AGENTS.md, CLAUDE.md, src/GEMINI.md]}
    work[T-1]/rounds[3]/develop: {status: failed, summary: [tests/cases/T-1.txt, tools/posix.sh]}
    work[T-3]/rounds[1]/retest: {status: failed, summary: src/words.sh}
    work[T-3]/rounds[2]/judge: {status: failed, summary: may only read}
    work[T-3]: ok
  branch: {CLAUDE.md: false, tests/cases/T-3.txt: "a|a"}
