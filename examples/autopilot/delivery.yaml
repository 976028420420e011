description: A request becomes an archived change, with the real OpenSpec and Node's own test runner
pipeline: autopilot
project: project
tools: [node, openspec]
inputs: {request: Read durations such as 1h30m back into seconds}

workers:
  scan: {outputs: {findings: "src/format.mjs exports format() and the table UNITS. Tests are in test/, for node --test."}}
  research: {outputs: {findings: One regular expression will do. No dependency is needed.}}
  analyse:
    outputs:
      understanding: Add the inverse of format(), and a sum of several durations.
      scope: [parse, total]
      files: [src/parse.mjs, src/total.mjs, README.md]
      new_code: false
      clarity: {goal: 1, constraints: 0.8, criteria: 0.9, context: 1}
      questions: []
  packet:
    outputs:
      change_name: add-parsing
      requirement_type: feature
      goal: Read durations such as 1h30m back into seconds, and add them up.
      scope: [parse(text), total(texts)]
      non_goals: [days and fractions]
      acceptance_criteria:
        - {id: AC1, criterion: parse("1h30m") is 5400}
        - {id: AC2, criterion: parse throws a RangeError on text that is no duration}
        - {id: AC3, criterion: 'total(["45m", "30m"]) is "1h15m"'}
      decisions: [{point: Bad input, choice: throw, rationale: NaN would spread unnoticed}]
      risks: []
      needs_clarification: []

  propose:
    write:
      openspec/changes/add-parsing/proposal.md: |
        ## Why

        Durations can be written but not read back, so every caller has a parser of its own.

        ## What Changes

        - Add `parse` and `total`.

        ## Capabilities

        - `parsing`: reading durations

        ## Impact

        Two new modules. Nothing that exists changes.
  specify:
    write:
      openspec/changes/add-parsing/specs/parsing/spec.md: |
        ## Purpose

        Lets callers read the durations that this library writes, and add them up.

        ## ADDED Requirements

        ### Requirement: Reading a duration
        The library SHALL turn hours, minutes and seconds into seconds, and refuse any other text.

        #### Scenario: Two units
        - **WHEN** `1h30m` is parsed
        - **THEN** the result is 5400

        #### Scenario: No duration
        - **WHEN** `soon` is parsed
        - **THEN** a RangeError is thrown

        ### Requirement: Adding durations
        The library SHALL give the sum of several durations as a duration.

        #### Scenario: Minutes carry over
        - **WHEN** `45m` and `30m` are added
        - **THEN** the result is `1h15m`
      openspec/changes/add-parsing/design.md: |
        `src/parse.mjs` exports `parse(text): number`, and `src/total.mjs` exports `total(texts): string`.
      openspec/changes/add-parsing/tasks.md: |
        ## 1. Parsing

        - [ ] 1.1 Parse one duration
          - files: src/parse.mjs
        - [ ] 1.2 Add up durations
          - files: src/total.mjs
          - depends_on: 1.1

  design:
    write:
      test/parse.test.mjs: |
        /* node:coverage disable */
        import assert from "node:assert/strict";
        import { test } from "node:test";
        import { parse } from "../src/parse.mjs";
        import { total } from "../src/total.mjs";

        test("parse adds its units", () => assert.equal(parse("1h30m"), 5400));
        test("parse reads seconds alone", () => assert.equal(parse("90s"), 90));
        test("parse refuses words", () => assert.throws(() => parse("soon"), RangeError));
        test("parse refuses units out of order", () => assert.throws(() => parse("5s1h"), RangeError));
        test("total carries minutes over", () => assert.equal(total(["45m", "30m"]), "1h15m"));
    outputs:
      cases:
        - {name: parse adds its units, type: unit, criteria: [AC1], sad_path: false}
        - {name: parse reads seconds alone, type: unit, criteria: [AC1], sad_path: false}
        - {name: parse refuses words, type: unit, criteria: [AC2], sad_path: true}
        - {name: parse refuses units out of order, type: unit, criteria: [AC2], sad_path: true}
        - {name: total carries minutes over, type: unit, criteria: [AC3], sad_path: false}
      change_points: [{point: parse, tested: true}, {point: total, tested: true}]
      stubs: ["src/parse.mjs: parse(text)", "src/total.mjs: total(texts)"]
  declare:
    write:
      src/parse.mjs: export const parse = () => 0;
      src/total.mjs: export const total = () => "";

  "tasks[1.1]/implement":
    write:
      src/parse.mjs: |
        /**
         * @param {string} text such as `1h30m`
         * @returns {number} its seconds
         */
        export function parse(text) {
          const found = /^(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?$/.exec(text);
          if (!found) throw new RangeError(`not a duration: ${text}`);
          const [, hours = 0, minutes = 0, seconds = 0] = found;
          return Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
        }
  "tasks[1.2]/implement":
    write:
      src/total.mjs: |
        import { format } from "./format.mjs";
        import { parse } from "./parse.mjs";

        /**
         * @param {string[]} texts
         * @returns {string} their sum
         */
        export function total(texts) {
          return format(texts.reduce((sum, text) => sum + parse(text), 0));
        }

  critic: {outputs: {findings: []}}
  attack:
    summary: Every part of the pattern is optional, so the empty text passes for a duration.
    write:
      test/red-team.test.mjs: |
        /* node:coverage disable */
        import assert from "node:assert/strict";
        import { test } from "node:test";
        import { format } from "../src/format.mjs";
        import { parse } from "../src/parse.mjs";
        import { total } from "../src/total.mjs";

        test("the empty text is refused", () => assert.throws(() => parse(""), RangeError));
        test("calls in a row agree", () => assert.deepEqual(["1m", "1m"].map(parse), [60, 60]));
        test("total leaves its list alone", () => assert.equal(total(Object.freeze(["1s"])), "1s"));
        test("parse undoes format", () => assert.equal(parse(format(3725)), 3725));
        test("format is as it was", () => assert.equal(format(60), "1m"));
    outputs:
      reproducers:
        - {category: boundary, name: the empty text is refused, suspicion: Every group is optional}
        - {category: concurrency, name: calls in a row agree, suspicion: A shared pattern keeps its place}
        - {category: state-pollution, name: total leaves its list alone, suspicion: The list is changed}
        - {category: dependency-regression, name: parse undoes format, suspicion: The two disagree}
        - {category: backward-incompat, name: format is as it was, suspicion: UNITS was changed}
  repair:
    summary: The empty text is now refused.
    run: sed 's/(!found)/(!found || !text)/' src/parse.mjs > parse.tmp && mv parse.tmp src/parse.mjs
  review: {outputs: {findings: []}}
  report: {outputs: {assessment: Each criterion has a test. Very large numbers are untried., claimed_coverage: ""}}
  sum_up:
    outputs:
      headline: read durations and add them up
      account: The library now parses what it formats. The red team found that the empty text passed, and that is mended.
      lessons: [Test the empty text against any pattern whose parts are all optional.]

actions:
  - launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - approve: confirm
    expect:
      status: succeeded
      calls: {repair: 1}
      commits: {is: "feat(autopilot): add-parsing — read durations and add them up"}
      branch:
        src/parse.mjs: "!found || !text"
        openspec/specs/parsing/spec.md: "### Requirement: Adding durations"
        openspec/changes/add-parsing/tasks.md: false
      sh: |
        git checkout --quiet --detach "$BRANCH"
        OPENSPEC_TELEMETRY=0 openspec validate --specs --strict
        OPENSPEC_TELEMETRY=0 openspec validate --archived
        grep -F '| unit | passed | 12 | 12 | 0 | 0 | 100' openspec/changes/archive/*-add-parsing/context/test-report.md
