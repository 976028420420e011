description: A verdict with an unmet criterion gets one more try, and then flags the ticket
vars: {check: sh test.sh}
inputs: {source: .scratch/shop}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: "true"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
  .scratch/shop/issues/02-till.md: "# Till\nBlocked by: 01\nStatus: ready-for-agent\n\n- [ ] Till works\n"
  .scratch/shop/issues/03-door.md: "# Door\nStatus: ready-for-agent\n\n- [ ] Door works\n"
workers:
  size: {summary: Small, outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  implement:
    run: touch "part-$ITEM"; echo "test -f part-$ITEM" > "tests/$ITEM.sh"
    outputs: {commit_message: Add a part}
  build[01]/verify: {summary: Nearly, outputs: {unmet_criteria: [Basket works], stray_files: []}}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
expect:
  exit: 5
  steps: {"build[01]": failed, "build[02]": skipped, "build[03]": ok}
  calls: {"build[01]/implement": 2, "build[02]/implement": 0}
  prompts: {"build[01]/implement": "Not met: Basket works"}
  report: [Needs a person, "Not met: Basket works"]
