description: A requirement reaches verified staging with exactly two stops. The other scenarios build on this one.
inputs: {id: 7, requirement: Greet people by name}
allow: [staging]

vars:
  ci: sh ci.sh
  staging:
    deploy: deploy staging
    smoke: {pages: smoke pages, api: smoke api, flow: smoke flow, logs: smoke logs}
  production: {release: deploy production}

files:
  AGENTS.md: Staging is deployed with `deploy staging`, and verified with `smoke`.
  app.txt: Hello
  ci.sh: if grep broken app.txt; then exit 1; fi

programs:
  deploy: |
    cp app.txt "$STATE/$1"
    echo "$REQ_SCOPE" > "$STATE/scope"
  # It looks at what was deployed, not at the workspace.
  smoke: if grep "bad $1" "$STATE/staging"; then exit 1; fi
  # A stand-in for the tracker, which only the scenarios that set vars.tracker call.
  ai-proj: |
    case $2 in
      get) echo "{\"delivery_stage\": \"$(cat "$STATE/stage")\", \"description\": \"Greet from the tracker\"}" ;;
      tasks) echo '{"tasks": [{"title": "web", "linkRole": "deploy"}, {"title": "wiki", "linkRole": "doc"}]}' ;;
      note) cat >> "$STATE/notes" ;;
      next) echo "$REQ_STAGE" | tee -a "$STATE/advances" > "$STATE/stage" ;;
    esac

workers:
  discuss:
    run: echo "Approach of $RUNNER_STEP" > docs/req/7/discussion.md
    summary: Add the name to the greeting.
    outputs: {options: [inline], conclusions: Only the first name is used., grounds: The page has no room for more.}
  specify:
    run: echo "PRD of $RUNNER_STEP" > docs/req/7/prd.md
    summary: One criterion.
  design: {write: {docs/req/7/design.md: Change app.txt.}}
  code: {write: {app.txt: Hello NAME}, outputs: {scope_change: ""}}
  review: {outputs: {defects: [], report: The code is sound.}}
  assess: {outputs: {gaps: [], report: AC1 is proven.}}
  compare: {outputs: {convention: followed}}

actions:
  - launch: {}
    expect:
      exit: 3
      gates: {approach: {type: hard, reason: Add the name to the greeting.}}
      checkout: {.ai-proj/req-7.state.json: ['"stage": "analysis"', '"type": "hard"', '"next_command": "runner approve ']}
  - approve: approach
    expect: {exit: 3, gates: {prd: hard}}
  - approve: prd
    expect:
      status: succeeded
      gates: {summary: soft, deployment_scope: soft}
      calls: {discuss: 1, specify: 1, design: 1, code: 1, review: 1, assess: 1, compare: 1}
      programs: {deploy: {is: staging}, smoke: {is: "pages\napi\nflow\nlogs"}, ai-proj: 0}
      state: {staging: Hello NAME}
      steps: {released: withheld, pull_request: withheld}
      branch:
        docs/req/7/requirement.md: Greet people by name
        docs/req/7/discussion.md: true
        docs/req/7/prd.md: true
        docs/req/7/design.md: true
        docs/req/7/review.md: The code is sound.
        docs/req/7/test-report.md: AC1 is proven.
        docs/req/7/deployment.md: [deploy staging, smoke logs]
      checkout:
        app.txt: {is: Hello}
        .ai-proj/req-7.state.json:
          matches: '(?s)^\{\s+"req_id": 7,\s+"stage": "staging",.*"analysis".*"design".*"dev".*"review".*"integration".*"testing".*smoke logs'
          lacks: ['"hard"', '"fail"']
      sh: runner validate --strict .ai-proj/req-7.state.json
