description: A check that fails in a fresh worktree ends the run before any agent is paid
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
  test.sh: test -f .env
  .gitignore: .env
uncommitted: {.env: "PORT=1"}
expect: {exit: 1, steps: {preflight: failed}, calls: {size: 0, implement: 0}}
