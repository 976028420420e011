# Marks the mistakes in .runner/ on each pull request. Copy it to .github/workflows/, and set the repository variable
# PIPELINE_RUNNER_URL to the git URL that you install runner from.
name: Validate pipelines
on:
  pull_request:
    paths: [".runner/**"]
permissions:
  contents: read
jobs:
  validate:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install runner
        run: cargo install --locked --git "$SOURCE" runner
        env:
          SOURCE: ${{ vars.PIPELINE_RUNNER_URL }}
      - run: runner validate --strict --format github
