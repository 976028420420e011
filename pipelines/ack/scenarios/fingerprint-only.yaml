description: It is launched only by fingerprint, and an edit of a profile, a task or knowledge after the plan is named
project: ../../../examples/ack/project
actions:
  - runner: [launch, ack, --yes]
    expect: {exit: 2, output: fingerprint}
  - plan: {}
  - edit:
      run: |
        sed 's/role: test, model: standard/role: test, model: deep/' docs/ack/tasks.yaml > new && mv new docs/ack/tasks.yaml
        sed 's/in small letters/in lower case/' docs/ack/tasks.yaml > new && mv new docs/ack/tasks.yaml
        sed 's/beside slug.sh/anywhere/' docs/ack/knowledge.yaml > new && mv new docs/ack/knowledge.yaml
  - launch: {}
    expect: {exit: 4, output: ["`test.tier`", "tasks[T-1].title", "knowledge[K-2].reason"], calls: {develop: 0}}
