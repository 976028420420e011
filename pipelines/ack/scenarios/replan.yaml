description: After --replan, a confirmed request is not planned again, and its task goes on under the new rules
project: ../../../examples/ack/project
inputs: {request: Keep slugs in small letters, tasks: T-1, workspace: worktree}
x-nothing: &nothing {knowledgeApplied: [], knowledgeCandidates: []}
workers:
  draft:
    write: {docs/product/case.md: "# Case"}
    outputs:
      tasks: [{id: T-9, title: Case, description: Fold., acceptance: [A gives a], dependsOn: [], scope: [src], productDoc: docs/product/case.md}]
  work[T-1]/develop:
    write: {src/words.sh: "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
    outputs: *nothing
  work[T-9]/develop:
    - {status: blocked, summary: I need one more command., outputs: *nothing}
    - {outputs: *nothing}
  work[T-9]/retest: {write: {tests/cases/T-9.txt: "A|a\n"}, outputs: {knowledgeChecks: []}}
  retest: {outputs: {knowledgeChecks: []}}
  judge: {summary: Shown.}
actions:
  - {launch: {}, expect: {exit: 3, gates: {confirm: hard}}}
  - {approve: confirm, expect: {exit: 3, calls: {develop: 2}}}
  - edit:
      run: |
        sed 's/^- Nobody may change: .*/&, `README.md`/' docs/ack/project.md > new && mv new docs/ack/project.md
  - resume: [--replan]
    expect:
      status: succeeded
      calls: {draft: 1, "work[T-1]/develop": 1}
      branch: {docs/product/case.md: true, src/words.sh: A-Z, tests/cases/T-9.txt: true}
