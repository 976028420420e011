description: Two tickets that edit one line are merged by a worker, under their dependant and again when they land
vars: {check: sh test.sh}
inputs: {source: .scratch/shop, deliver: integration}
files:
  test.sh: for file in tests/*.sh; do sh "$file" || exit 1; done
  tests/base.sh: "true"
  menu: "nothing\n"
  .scratch/shop/issues/01-basket.md: "# Basket\nStatus: ready-for-agent\n\n- [ ] Basket works\n"
  .scratch/shop/issues/02-till.md: "# Till\nStatus: ready-for-agent\n\n- [ ] Till works\n"
  .scratch/shop/issues/03-door.md: "# Door\nBlocked by: 01, 02\nStatus: ready-for-agent\n\n- [ ] Door works\n"
workers:
  size: {outputs: {ready: true, tier: fast, files: [], needs_tests: true}}
  implement:
    run: |
      echo "$(grep -v nothing menu)$ITEM," > menu.new; mv menu.new menu
      echo "grep -q $ITEM menu" > "tests/$ITEM.sh"
    outputs: {commit_message: Add to the menu}
  verify: {outputs: {unmet_criteria: [], stray_files: []}}
  resolve: {write: {menu: "01,02,\n"}}
expect:
  branch: {menu: {is: "01,02,03,"}}
  commits: 3
  prompts: {resolve: [Combine the two, "- menu", Basket works, Till works]}
