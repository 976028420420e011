version: 1
name: scans
description: The project's quality tools. A tool that is not blocking can fail, be missing or run over
inherit: true

let:
  # The scans that keep the change from being archived.
  blocking: {each: scan, in: steps.slow.items, where: scan.item.blocking and scan.steps.tool.status != 'ok', select: scan.key}

phases:
  - id: scans
    parallel:
      - id: static
        for_each:
          items: data.config.static_scans
          as: scan
          concurrency: 1
          steps:
            - id: tool
              name: "{{ scan.name }}"
              check: {from: scan.command}
              covers: "{{ ['**', '!openspec'] if scan.blocking else [] }}"
              on_failure: "{{ 'fail' if scan.blocking else 'continue' }}"
            - id: finding
              when: steps.tool.status == 'failed'
              gate: soft
              reason: "The scan `{{ scan.name }}` did not pass: {{ steps.tool.summary }}"
      - id: slow
        for_each:
          items: data.config.slow_scans
          as: scan
          key: scan.name
          steps:
            - id: installed
              when: scan.probe != ''
              check: {from: scan.probe}
              timeout: &limit "{{ data.config.async_quality_scans.timeout_minutes }}m"
              covers: []
              on_failure: continue
            - id: tool
              when: steps.installed.status != 'failed'
              check: {from: scan.command}
              env: {THRESHOLD: "{{ scan.threshold }}"}
              timeout: *limit
              covers: []
              on_failure: continue
            - id: finding
              when: steps.tool.status != 'ok'
              gate: soft
              reason: >-
                {% if steps.tool.status == 'failed' %}The scan `{{ scan.name }}` did not pass: {{ steps.tool.summary }}
                {%- else %}The scan `{{ scan.name }}` was left out, since its tool is missing. {{ scan.install }}{% endif %}

outputs:
  blocking: blocking
