version: 1
name: checkpoint
description: Records a phase under the file name that the original gives it
inherit: true

inputs:
  change: {type: map}
  file: {description: Its name without .json}
  status: {default: ok}
  summary: {}
  fields: {type: map, default: {}}

phases:
  - id: record
    write:
      file: "{{ inputs.change.folder }}/context/phase-results/{{ inputs.file }}.json"
      format: text
      text: |
        {{ dict(dict(status=inputs.status, summary=inputs.summary, timestamp=run.now), **inputs.fields) | tojson(indent=2) }}
