# Three agents from two vendors try one task, each on a branch of its own. A judge picks one of the attempts that pass
# the check, and only that one lands.
#
#   runner launch examples/best-of-three/best-of-three.yaml -i task="…"
version: 1
name: best-of-three
description: Try a task three times, and keep the best result.

inputs:
  task: {description: What to change}

vars:
  check: make test

workers:
  claude_standard: {agent: claude, tier: standard, access: write, commands: "{{ vars.check | runnable }}"}
  claude_deep: {agent: claude, tier: deep, access: write, commands: "{{ vars.check | runnable }}"}
  codex_deep: {agent: codex, tier: deep, access: write, commands: "{{ vars.check | runnable }}"}
  judge: {agent: claude, tier: deep, commands: [git diff *, git show *]}

phases:
  - id: attempts
    for_each:
      items: "['claude_standard', 'claude_deep', 'codex_deep']"
      as: author
      worktree: true
      alternatives: true
      steps:
        - id: implement
          worker: "{{ author }}"
          prompt: "{{ inputs.task }}\n\nAdd a test that fails without your change. Start your summary with a commit subject."
          commit: "{{ steps.implement.summary }}"
        - {id: test, check: {from: vars.check}, fresh: true}

  - id: choose
    let:
      candidates: {each: attempt, in: steps.attempts.items, where: attempt.status == 'ok'}
      there_is_a_choice: candidates | length > 1
      # The judge sees numbers, so that it cannot favour a vendor.
      winner: candidates[steps.judge.outputs.best - 1 if there_is_a_choice else 0]
    steps:
      - id: judging
        when: there_is_a_choice
        loop:
          max: 2
          steps:
            - id: judge
              worker: judge
              continue_from: judge
              prompt: |
                {% if round.feedback %}{{ round.feedback }}{% else -%}
                These changes all pass the project's check. Read each, and give the number of the best as `best`: correct
                first, then well tested, then small.

                <task>{{ inputs.task }}</task>
                {% for candidate in candidates %}
                {{ loop.index }}. git diff {{ candidate.base }} {{ candidate.commit }}
                {%- endfor %}
                {%- endif %}
              outputs: {best: int}
            - id: in_range
              assert: steps.judge.outputs.best >= 1 and steps.judge.outputs.best <= candidates | length
              message: Give a number from 1 to {{ candidates | length }}.
      - id: land
        integrate: {from: attempts, pick: winner.key, check: {from: vars.check}}
