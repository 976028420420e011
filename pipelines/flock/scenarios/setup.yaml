description: Setup prepares every worktree, also the one of the proof
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: test -f .env && test -d deps
  .gitignore: ".env\ndeps\n"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
uncommitted: {.env: "PORT=1"}
extend:
  setup: {run: mkdir -p deps, copy: [.env]}
workers:
  size: {outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  implement:
    write: {basket: "", tests/basket.sh: "true"}
    outputs: {commit_message: Add the basket}
expect: {exit: 1, steps: {test: failed, proof: failed}, prompts: {implement: The tests are hollow}, calls: {implement: 2, verify: 0}}
