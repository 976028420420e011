# Prints, as JSON, the stage that a requirement is at and which of its documents still hold.
# The checkpoint is on standard input. $STAGE is its stage, $TRACKER the tracker's, and $FOLDER has the documents.
checkpoint=$(cat)
mentions() { printf %s "$checkpoint" | grep -qF "$1"; }

# The tracker wins, unless it still stands where a run left it that was not allowed to advance it.
if [ -n "$TRACKER" ] && ! mentions "Tracker left at $TRACKER:"; then STAGE=$TRACKER; fi

# A document may live in the tracker. One that the checkpoint names must be here.
has() {
  if [ -s "$FOLDER/$1" ] || { [ "$STAGE" = "$TRACKER" ] && ! mentions "$FOLDER/$1"; }; then echo true; else echo false; fi
}

# A report holds if it is about this code, and lists nothing open that a person has not let pass.
holds() {
  if [ ! -s "$FOLDER/$1" ] || [ "$STAGE" = released ]; then has "$1"; return; fi
  if head -n 1 "$FOLDER/$1" | grep -q ': [1-9][0-9]*$' && ! grep -qs "^## .* ($2)\$" "$FOLDER/notes.md"; then echo false; return; fi
  git diff --quiet "$(git log -1 --format=%H -- "$FOLDER/$1")" HEAD -- . ":!$DOCS" ':!.ai-proj' && echo true || echo false
}
printf '{"stage": "%s", "prd": %s, "design": %s, "review": %s, "test_report": %s}\n' \
  "$STAGE" "$(has prd.md)" "$(has design.md)" "$(holds review.md review)" "$(holds test-report.md testing)"
