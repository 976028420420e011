description: Killed in the middle of phase 5, the run keeps the finished task and the edits of the unfinished one
extends: delivery.yaml
workers:
  "tasks[1.2]/implement":
    - write:
        src/total.mjs: |
          import { format } from "./format.mjs";
          import { parse } from "./parse.mjs";
      kill: true
    - run: |
        echo '/** @type {(texts: string[]) => string} */
        export const total = (texts) => format(texts.reduce((sum, text) => sum + parse(text), 0));' >> src/total.mjs
actions:
  - launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - approve: confirm
    expect: {exit: 137, status: interrupted, branch: {openspec/changes/add-parsing/tasks.md: ["[x] 1.1", "[ ] 1.2"]}}
  - resume: []
    expect:
      status: succeeded
      calls: {packet: 1, specify: 1, design: 1, "tasks[1.1]/implement": 1, "tasks[1.2]/implement": 2}
      commits: 1
      branch:
        src/total.mjs: ["import { format }", export const total]
        openspec/specs/parsing/spec.md: "### Requirement: Adding durations"
