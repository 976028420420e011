description: When a person chooses another approach than the recommended one, the notes and the PRD's author get that one
extends: two-stops.yaml
workers:
  discuss:
    run: echo Two ways > docs/req/7/discussion.md
    outputs: {options: [inline, template], conclusions: The name goes inline., grounds: It is simpler.}
actions:
  - {launch: {}, expect: {exit: 3}}
  - approve: {gate: approach, choose: template}
    expect:
      exit: 3
      prompts: {specify: '"template"'}
      branch: {docs/req/7/notes.md: {contains: The approach is "template", lacks: goes inline}}
