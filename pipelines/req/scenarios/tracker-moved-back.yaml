description: A requirement that someone moves back during a run is not advanced over their head
extends: tracker.yaml
workers:
  review: {run: echo design > "$STATE/stage", outputs: {defects: [], report: Sound.}}
actions:
  - edit: {run: echo review > "$STATE/stage"}
  - launch: {}
    expect: {exit: 3, gates: {moved_back: {reason: back to design}}, state: {stage: design}}
