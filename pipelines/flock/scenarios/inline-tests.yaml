description: Tests inside a Rust source file are parted from it, and laid over the old source
# This stands in for cargo. It fails if the test is there without the function.
vars: {check: "! grep -q holds_three src/lib.rs || grep -q 'u8 { 3 }' src/lib.rs"}
inputs: {source: .scratch/shop}
files:
  src/lib.rs: "fn size() -> u8 { 2 }\n"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
workers:
  size: {summary: Small, outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  implement:
    write: {src/lib.rs: "fn size() -> u8 { 3 }\n#[test]\nfn holds_three() { assert_eq!(size(), 3); }\n"}
    outputs: {commit_message: Enlarge the basket}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
expect:
  steps: {proof: ok}
  report: ["is verified", "[x] Basket works", "Tests added: `src/lib.rs::holds_three`"]
