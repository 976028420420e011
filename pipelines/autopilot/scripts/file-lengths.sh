# Fails if a file has grown past $MOST lines since the commit $BASE.
long=$(git -c core.quotePath=false diff --numstat --no-renames "$BASE" HEAD -- . ':!openspec' ':!*.lock' ':!*-lock.*' ':!*go.sum' |
  while read -r added removed file; do
    if [ "$added" != - ] && [ "$added" -gt "$removed" ] && [ "$(grep -c '' "./$file")" -gt "$MOST" ]; then
      echo "$file has grown past $MOST lines."
    fi
  done)
[ -z "$long" ] || { echo "$long"; exit 1; }
