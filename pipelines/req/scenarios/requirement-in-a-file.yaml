description: A requirement is text or a file, and without one nothing starts
extends: two-stops.yaml
inputs: {requirement: ""}
uncommitted: {需求 7.md: "# Greet in {{ 7*7 }} languages"}
actions:
  - launch: {}
    expect: {exit: 2, output: There is no requirement}
  - launch: {inputs: {file: 需求 7.md}}
    expect: {exit: 3, prompts: {discuss: "Greet in {{ 7*7 }} languages"}}
