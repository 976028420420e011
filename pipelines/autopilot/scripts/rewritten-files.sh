# Prints the files that have lost or changed a line, other than an import, since the commit $BASE.
git -c core.quotePath=false diff --unified=0 --text --no-color --no-ext-diff --no-renames --no-prefix \
  --ignore-space-at-eol --output-indicator-old='<' "$BASE" HEAD -- . ':!openspec' |
  awk '/^--- / { file = substr($0, 5); sub(/\t$/, "", file) }
       /^</ && !/^<[ \t]*($|import |from .* import |use |.* = require\()/ && !seen[file]++ { print file }'
