description: Where tests sit in the source file no proof is made, and none is reported
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: "true"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
workers:
  size: {summary: Small, outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  implement:
    write: {src/basket.rs: "fn size() -> u8 { 3 }\n#[test]\nfn holds_three() { assert_eq!(size(), 3); }\n"}
    outputs: {commit_message: Add the basket}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
expect:
  steps: {proof: skipped}
  gates: {unproven: {type: soft, reason: they sit in the source files}}
  prompts: {verify: Nothing proves}
  report: {contains: There is no proof, lacks: as expected}
