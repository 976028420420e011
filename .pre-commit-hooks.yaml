- id: runner-validate
  name: runner validate
  description: Finds the mistakes in the pipelines and prompts under .runner/.
  language: rust
  entry: runner validate
  files: ^\.runner/
  # A changed prompt or part is checked through the pipelines that name it.
  pass_filenames: false
