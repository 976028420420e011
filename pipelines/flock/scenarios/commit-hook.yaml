description: A message that the repository's hook refuses goes back to the implementer
vars: {check: sh test.sh}
inputs: {source: .scratch/shop, deliver: integration}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: "true"
  hooks/commit-msg: |
    #!/bin/sh
    grep -q '^feat: ' "$1" || { echo "the subject must start with feat:"; exit 1; }
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
workers:
  size: {outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  implement:
    - {write: {basket: "", tests/basket.sh: test -f basket}, outputs: {commit_message: Add the basket}}
    - {outputs: {commit_message: "feat: add the basket"}}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
actions:
  - edit: {run: git config core.hooksPath hooks}
  - launch: {}
    expect:
      prompts: {implement: "must start with feat:"}
      commits: {contains: ["feat: add the basket", "Ticket: 01"], lacks: Add the basket}
