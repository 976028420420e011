description: A requirement reaches a real service on loopback with two stops. It needs python3.
pipeline: req
project: project
tools: [python3, ps]
inputs: {id: 12, requirement: Let people search their notes}
allow: [staging]

workers:
  discuss:
    write:
      docs/req/12/discussion.md: |
        # Searching notes

        `GET /api/notes` always gives every note (`notes.py`).

        1. **filter** (recommended): take `?q=` and scan the notes. It is a few lines, and slow only past many thousands.
        2. **index**: keep an index of words. It is fast, but cannot find part of a word.

        Out of scope: ranking. Assumed: letter case does not matter.
    summary: I recommend filtering by `?q=`. It scans every note, which is fine at this size.
    outputs:
      options: [filter, index]
      conclusions: Search is a filter on the list of notes, and ignores letter case.
      grounds: The requirement does not mention case, and notes are typed freely.
  specify:
    write:
      docs/req/12/prd.md: |
        # PRD: search notes

        - AC1: `GET /api/notes?q=TEXT` gives only the notes that contain TEXT, in any letter case.
        - AC2: Without `q` it gives every note, in order.

        Out of scope: ranking, and a search box on the page.
    summary: The API gets `?q=`. The page gets no search box.
  design:
    write:
      docs/req/12/design.md: |
        # Design: search notes

        `Notes.find` reads `q` from the query string and compares case-folded text. `test_search.py` proves AC1, and
        `test_notes.py` already proves AC2. No data changes, so a rollback is a deployment of the commit before.
    summary: One function changes.
  dev/code:
    write:
      test_search.py: |
        import unittest

        from notes import Notes


        class SearchTest(unittest.TestCase):
            def test_search_ignores_case(self) -> None:
                notes = Notes()
                notes.add("Buy Milk")
                notes.add("call home")
                self.assertEqual(notes.find("q=milk"), ["Buy Milk"])
      notes.py: |
        """The notes themselves."""


        class Notes:
            def __init__(self) -> None:
                self.texts: list[str] = []

            def add(self, text: str) -> None:
                self.texts.append(text)

            def find(self, query: str) -> list[str]:
                """The notes that contain the `q` of a request's query string."""
                wanted = query.removeprefix("q=").casefold()
                return [text for text in self.texts if wanted in text.casefold()]
    summary: Notes can be searched.
    outputs: {scope_change: ""}
  examine/review:
    summary: It does what the PRD asks.
    outputs: {defects: [], report: "`Notes.find` meets AC1 and AC2, and adds nothing else."}
  assess:
    summary: Both criteria have a test.
    outputs: {gaps: [], report: "AC1: `test_search_ignores_case` passes. AC2: `test_notes_keep_their_order` passes."}
  compare:
    summary: The plan uses the commands of AGENTS.md.
    outputs: {convention: followed}
  diagnose:
    summary: A search for two words arrives as `buy+milk`, and `Notes.find` does not decode it.
    outputs: {cause: code, same_as_before: false}
  staging/code:
    write:
      notes.py: |
        """The notes themselves."""

        from urllib.parse import parse_qs


        class Notes:
            def __init__(self) -> None:
                self.texts: list[str] = []

            def add(self, text: str) -> None:
                self.texts.append(text)

            def find(self, query: str) -> list[str]:
                """The notes that contain the `q` of a request's query string."""
                wanted = parse_qs(query).get("q", [""])[0].casefold()
                return [text for text in self.texts if wanted in text.casefold()]
    run: |
      echo '        self.assertEqual(notes.find("q=buy+milk"), ["Buy Milk"])' >> test_search.py
    summary: The query string is now decoded.
    outputs: {scope_change: ""}
  late/review:
    summary: The mend decodes the query, and weakens no test.
    outputs: {defects: []}

actions:
  - say: The first stop is the approach, which only a person can approve.
    launch: {}
    expect: {exit: 3, gates: {approach: hard}}
  - say: The second is the PRD.
    approve: {gate: approach, choose: filter}
    expect: {exit: 3, gates: {prd: hard}}
  - say: Nothing else needs a person. The smoke test finds a bug that the unit tests missed, and it is mended.
    approve: prd
    expect:
      status: succeeded
      gates: {summary: soft, deployment_scope: soft}
      steps: {"rounds[1]/flow": failed, "rounds[2]/flow": ok, "rounds[2]/logs": ok, released: withheld}
      branch: {docs/req/12/deployment.md: "Staging is at http://127.0.0.1:"}
      checkout: {.ai-proj/req-12.state.json: '"stage": "staging"'}
      # The service has outlived the run, and nothing was released.
      sh: |
        python3 scripts/smoke.py flow
        test -z "$(git tag)"

cleanup: sh scripts/staging.sh stop
