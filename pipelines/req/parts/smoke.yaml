version: 1
name: smoke
description: Deployed is not done. Each of these is evidence, and holds for an hour.
inherit: true

x-smoke: &smoke
  env: {REQ_ID: "{{ req_id }}"}
  covers: "{{ code }}"
  expires: 1h
  secrets: "{{ vars.staging.secrets }}"
  on_withheld: wait

phases:
  - {id: pages, name: Key pages can be reached, check: {from: vars.staging.smoke.pages}, <<: *smoke}
  - {id: api, name: The core API answers, check: {from: vars.staging.smoke.api}, <<: *smoke}
  - {id: flow, name: The main flow works, check: {from: vars.staging.smoke.flow}, <<: *smoke}
  - {id: logs, name: The log has no new errors, check: {from: vars.staging.smoke.logs}, <<: *smoke}
