description: A test that calls a program which the change adds is proved like any other
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit; done
  tests/base.sh: "true"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
workers:
  size: {summary: Small, outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  implement:
    write: {basket: "#!/bin/sh\n", tests/basket.sh: ./basket}
    run: chmod +x basket
    outputs: {commit_message: Add the basket}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
expect: {status: succeeded, steps: {proof: ok}}
