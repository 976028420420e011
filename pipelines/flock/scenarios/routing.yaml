description: A tier set for a ticket beats one set for all, and the verifier has the strongest
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: "true"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
  .scratch/shop/issues/02-till.md: "# Till\nStatus: ready-for-agent\n\n- [ ] Till works\n"
workers:
  size: {summary: Small, outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  implement:
    run: touch "part-$ITEM"; echo "test -f part-$ITEM" > "tests/$ITEM.sh"
    outputs: {commit_message: Add a part}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
actions:
  - launch: {inputs: {tier: standard, tiers: "02=deep"}, allow: [comment]}
    expect:
      models: {"build[01]/implement": [standard], "build[02]/implement": [deep], verify: [deep, deep]}
      prompts: {implement: ["Granted for this run: comment", /implement, sh test.sh]}
