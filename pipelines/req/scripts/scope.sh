# Prints what to deploy: the lines on standard input, or else the files that have changed since $BASE.
scope=$(cat)
[ -n "$scope" ] || scope=$(git -c core.quotePath=false diff --name-only "$BASE" HEAD -- . ":!$DOCS")
echo "${scope:-the whole project}"
