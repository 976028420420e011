description: A change of behaviour without a test goes back, and a change of words needs none
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: "true"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
  .scratch/shop/issues/02-manual.md: "# Manual\nStatus: ready-for-agent\n\n- [ ] Manual works\n"
workers:
  triage[02]/size: {outputs: {ready: true, tier: fast, files: [], needs_tests: false}}
  size: {summary: Small, outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  build[01]/implement:
    - {write: {basket.sh: "true"}, outputs: {commit_message: "feat: add the basket"}}
    - {write: {tests/basket.sh: test -f basket.sh}, outputs: {commit_message: "feat(shop): add the basket"}}
  build[02]/implement: {write: {MANUAL.md: Shop.}, outputs: {commit_message: "docs: add a manual"}}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
actions:
  - launch: {inputs: {deliver: integration}}
    expect:
      prompts: {"build[01]/implement": no test was added}
      steps: {"build[01]/proof": ok, "build[02]/proof": absent}
      report: {lacks: sign}
      commits: {contains: ["feat(shop): add the basket", "docs: add a manual"], lacks: "feat: add"}
