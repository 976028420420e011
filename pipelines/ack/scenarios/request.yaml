description: A request becomes a document and proposed tasks, and nothing is dispatched before a person confirms them
project: ../../../examples/ack/project
inputs: {request: Keep slugs in small letters}
files:
  docs/ack/tasks.yaml: |
    ackVersion: 0.10.0
    project:
      orchestration:
        modelAllowlist: [one]
        profiles: {c: {role: coordinator, model: one}, d: {role: developer, model: one}, t: {role: test, model: one}}
        defaultProfiles: {coordinator: c, developer: d, test: t}
    tasks: []
    workerReceipts: []
x-task: &task
  {id: T-1, title: Small letters, description: Fold., acceptance: [A gives a], dependsOn: [], scope: [src], productDoc: docs/product/case.md}
workers:
  draft:
    - {write: {docs/product/case.md: "# Case"}, outputs: {tasks: [{<<: *task, acceptance: []}]}}
    - {outputs: {tasks: [*task]}}
    - {outputs: {tasks: [{<<: *task, acceptance: [A gives a, HTTP2 gives http2]}]}}
  develop:
    write: {src/words.sh: "fold_case() { tr A-Z a-z; }\njoin_words() { tr ' ' -; }\n"}
    outputs: {knowledgeApplied: [], knowledgeCandidates: []}
  retest: {outputs: {knowledgeChecks: []}}
  judge: {summary: Shown.}
actions:
  - launch: {}
    expect:
      exit: 3
      prompts: {draft#1: wherever `sh` does, draft#2: no `acceptance` signals}
      gates: {confirm: {type: hard, reason: [A gives a, docs/product/case.md, K-1@2]}}
      calls: {develop: 0}
      checkout: {docs/ack/tasks.yaml: "status: proposed", docs/product/case.md: true}
      sh: runner validate --strict docs/ack
  - reject: {gate: confirm, note: Cover digits too}
    expect: {exit: 3, prompts: {draft: Cover digits too}, calls: {develop: 0}, gates: {confirm: hard}}
  - edit:
      run: |
        sed 's/Small letters/Lower case only/' docs/ack/tasks.yaml > new && mv new docs/ack/tasks.yaml
  - approve: confirm
    expect:
      status: succeeded
      prompts: {develop: [Lower case only, HTTP2 gives http2]}
      checkout: {docs/ack/tasks.yaml: "status: done"}
      sh: runner validate --strict docs/ack
