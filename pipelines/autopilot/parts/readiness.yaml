version: 1
name: readiness
description: Writes archive-readiness.json, and fails unless every check in it passes
inherit: true

inputs:
  change: {type: map}
  objections: {type: map, description: For each check what speaks against it}

let:
  reasons: inputs.objections | items | map('last') | flatten

phases:
  - id: keep
    write:
      file: "{{ inputs.change.folder }}/context/archive-readiness.json"
      format: text
      text: |
        {
          "timestamp": {{ run.now | tojson }},
          "mode": {{ inputs.change.mode | tojson }},
          "checks": {
        {%- for check, objections in inputs.objections | items %}
            {{ check | tojson }}: {{ objections == [] }}{{ '' if loop.last else ',' }}
        {%- endfor %}
          },
          "overall": {{ ('blocked' if reasons else 'ready') | tojson }},
          "block_reasons": {{ reasons | tojson }}
        }
  - id: ready
    assert: reasons == []
    message: |
      The change is not ready to be archived.
      {% for check, objections in inputs.objections | items %}{% for objection in objections %}{{ check }}: {{ objection }}
      {% endfor %}{% endfor %}
