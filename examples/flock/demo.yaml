description: Ten tickets in one night, and the morning's review of them
pipeline: flock
project: project
inputs: {source: .scratch/reports}

workers:
  triage[02]/size:
    summary: One new command, with a pattern to follow
    outputs: {ready: true, tier: standard, files: [commands/total.sh], needs_tests: true}
  triage[05]/size:
    summary: It ties two other commands together
    outputs: {ready: true, tier: deep, files: [commands/summary.sh], needs_tests: true}
  # These two share a file, so they take turns.
  triage[06]/size: &money
    summary: A small change to code that every command uses
    outputs: {ready: true, tier: standard, files: [lib/money.sh], needs_tests: true}
  triage[07]/size: *money
  size:
    summary: One short file, predictable from the ticket
    outputs: {ready: true, tier: fast, files: [], needs_tests: true}

  build[02]/implement:
    write:
      commands/total.sh: |
        # Show what was spent in all
        money "$(expenses | awk '{ sum += $2 } END { print sum + 0 }')"
      tests/total.sh: |
        expect 719.59 total
    run: sh index.sh
    summary: tests/total.sh shows the total of the sample
    outputs: {commit_message: Add the total command}

  # 03 and 04 both change the generated COMMANDS.md, which is made again where they meet.
  build[03]/implement:
    write:
      commands/categories.sh: |
        # Show the total of each category
        expenses | awk '{ sum[$1] += $2 } END { for (name in sum) print name, sum[name] }' | sort |
          while read -r category cents; do
            echo "$category $(money "$cents")"
          done
      tests/categories.sh: |
        expect 'food 19.59
        rent 700.00' categories
    run: sh index.sh
    summary: tests/categories.sh shows the order and the sums
    outputs: {commit_message: Add the categories command}

  # The first try leaves a scratch file, which the verifier finds.
  build[04]/implement:
    - write:
        commands/average.sh: |
          # Show the mean expense
          money "$(expenses | awk '{ sum += $2 } END { print NR ? int(sum / NR) : 0 }')"
        tests/average.sh: |
          expect 239.86 average
        debug.txt: 71959 / 3
      run: sh index.sh
      summary: tests/average.sh shows the rounding
      outputs: {commit_message: Add the average command}
    - write: {debug.txt: null}
      summary: tests/average.sh shows the rounding, and the scratch file is gone
      outputs: {commit_message: Add the average command}

  # The second call is the morning's revision.
  build[05]/implement:
    - write:
        commands/summary.sh: |
          # Show the categories and the average
          ledger=$(cat)
          echo "$ledger" | sh tally.sh categories
          echo "average $(echo "$ledger" | sh tally.sh average)"
        tests/summary.sh: |
          expect 'food 19.59
          rent 700.00
          average 239.86' summary
      run: sh index.sh
      summary: tests/summary.sh shows the whole page
      outputs: {commit_message: Add the summary command}
    - run: |
        for file in commands/summary.sh tests/summary.sh; do
          sed 's/average \([$0-9]\)/mean \1/' "$file" > renamed
          mv renamed "$file"
        done
      summary: The last line says "mean", and tests/summary.sh shows it
      outputs: {commit_message: Add the summary command}

  build[06]/implement:
    write:
      tests/comma.sh: |
        expect 'tea 3.05' list '2026-03-01 tea 3,05'
    run: |
      sed 's/${1%\.\*}/${1%[.,]*}/; s/${1#\*\.}/${1#*[.,]}/' lib/money.sh > lib/money.new
      mv lib/money.new lib/money.sh
    summary: tests/comma.sh shows a decimal comma
    outputs: {commit_message: Accept a decimal comma in amounts}

  build[07]/implement:
    write:
      tests/thousands.sh: |
        expect 'house 1 234 567.80' list '2026-03-01 house 1234567.80'
    run: |
      sed '/printf/s/$/ | sed -e :a -e "s,\\([0-9]\\)\\([0-9]\\{3\\}[ .]\\),\\1 \\2,;ta"/' lib/money.sh > lib/money.new
      mv lib/money.new lib/money.sh
    summary: tests/thousands.sh shows the groups, and tests/list.sh the small amounts
    outputs: {commit_message: Group the thousands of amounts}

  # Its test never calls the command, so it passes without the change too. After two tries the ticket is flagged.
  build[08]/implement:
    write:
      commands/count.sh: |
        # Show how many expenses there are
        expenses | awk 'END { print NR }'
      tests/count.sh: |
        [ "$(wc -l < tests/ledger.txt)" -eq 3 ] || fail "the ledger has changed"
    run: sh index.sh
    summary: tests/count.sh shows the count
    outputs: {commit_message: Add the count command}

  build[04]/attempt[1]/verify:
    status: failed
    summary: The average is right, but debug.txt is a scratch file
    outputs: {unmet_criteria: [], stray_files: [debug.txt]}
  # Of a ticket with several criteria, the verifier says which test shows each.
  build[03]/verify:
    summary: Both criteria are met, and one test shows them
    outputs:
      unmet_criteria: []
      stray_files: []
      shown_by: [{criterion: 1, test: tests/categories.sh}, {criterion: 2, test: tests/categories.sh}]
  build[05]/verify:
    summary: Both criteria are met, and one test shows them
    outputs:
      unmet_criteria: []
      stray_files: []
      shown_by: [{criterion: 1, test: tests/summary.sh}, {criterion: 2, test: tests/summary.sh}]
  build[07]/verify:
    summary: Both criteria are met. Only the first needed a new test
    outputs:
      unmet_criteria: []
      stray_files: []
      shown_by: [{criterion: 1, test: tests/thousands.sh}]
  verify:
    summary: Each criterion is met, and has a test
    outputs: {unmet_criteria: [], stray_files: []}

actions:
  - say: One ticket is done, one needs a decision, and one waits for that decision.
    runner: [tickets, .scratch/reports]
    expect: {output: "10 tickets: 7 ready, 2 held, 1 done"}

  - say: Each ready ticket gets a worker, a worktree and a verifier. The hollow tests of 08 are caught.
    launch: {}
    expect:
      exit: 5
      steps: {"build[05]": ok, "build[04]/attempt[2]/verify": ok, "build[08]": failed, "build[08]/attempt[2]/proof": failed}
      gates: {"held[09]/decide": soft, "held[10]/decide": soft}
      calls: {size: 7, implement: 9, verify: 7}
      models: {"build[05]/implement": [deep], "build[03]/implement": [fast]}
      checkout: {.scratch/reports/flock-report.md: [Needs a person, The tests are hollow, Several currencies]}

  - say: A second launch lands the verified branches on one, and pays only for 08.
    launch: {inputs: {deliver: integration}}
    expect:
      exit: 5
      calls: {size: 8, implement: 11, verify: 7}
      commits: 6
      branch: {COMMANDS.md: [average, categories, summary, total], commands/count.sh: false, debug.txt: false}

  - say: In the morning, 05 needs a small change. Only its implementer and its verifier are called.
    runner: [revise, $RUN, "05", --note, 'Good, but label the last line "mean"']
    expect:
      exit: 5
      calls: {size: 8, implement: 12, verify: 8}
      prompts: {"build[05]/implement": label the last line, "build[05]/verify": label the last line}
      commits: 6
      branch: {tests/summary.sh: mean 239.86}

  - say: 08 only lacks a real test, which is quicker to write by hand.
    commit: {branch: runner/$RUN-build-08, message: Test the count, write: {tests/count.sh: "expect 3 count\n"}}
  - runner: [accept, $RUN, "08", --note, I wrote the test]
    expect:
      status: succeeded
      steps: {"build[08]": ok}
      calls: {size: 8, implement: 12, verify: 8}
      commits: 7
      report: I wrote the test

  - say: Meanwhile main has moved. The work moves onto it and is checked again, with no agent.
    commit: {branch: main, message: Add a licence, write: {LICENSE: "MIT\n"}}
  - runner: [rebase, $RUN]
    expect:
      status: succeeded
      calls: {size: 8, implement: 12, verify: 8}
      commits: 7
      branch: {LICENSE: MIT, COMMANDS.md: count}
