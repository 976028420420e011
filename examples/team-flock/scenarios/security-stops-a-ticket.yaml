description: A ticket that the security reviewer turns down twice is neither pushed nor closed, and a lint failure is mended
vars: {check: sh test.sh, lint: sh lint.sh}
inputs: {source: .scratch/shop}
remote: [main]
allow: [push, close]
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  lint.sh: "! grep -r TODO src"
  src/shop.sh: "true"
  tests/base.sh: "true"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] The basket works\n"
  .scratch/shop/issues/02-search.md: "# Search\nStatus: ready-for-agent\n\n- [ ] Search works\n"
workers:
  size: {summary: Small, outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  build[01]/implement:
    - {write: {src/basket.sh: "true # TODO", tests/basket.sh: test -f src/basket.sh}, outputs: {commit_message: Add the basket}}
    - {write: {src/basket.sh: "true"}, outputs: {commit_message: Add the basket}}
  build[02]/implement:
    write: {src/search.sh: eval "grep $1", tests/search.sh: test -f src/search.sh}
    outputs: {commit_message: Add search}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
  build[01]/security: {summary: No input is read}
  build[02]/security: {status: failed, summary: "src/search.sh:1 gives the query to eval"}
expect:
  exit: 5
  steps: {"build[01]/attempt[1]/lint": failed, "build[01]": ok, "build[02]/attempt[2]/security": failed}
  prompts: {"build[02]/implement": [gives the query to eval, Never add a dependency.]}
  checkout:
    .scratch/shop/issues/01-basket.md: {lacks: ready-for-agent}
    .scratch/shop/issues/02-search.md: ready-for-agent
  sh: git ls-remote origin > "$STATE/refs"; grep -q build-01 "$STATE/refs" && ! grep -q build-02 "$STATE/refs"
