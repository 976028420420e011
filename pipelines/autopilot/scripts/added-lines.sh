# Prints the lines that were added since the commit $BASE, and then a line that marks their end.
diff=$(git diff --unified=0 --no-color --no-ext-diff --output-indicator-new='>' "$BASE" HEAD -- . ':!openspec' ':!*.lock' ':!*-lock.*' ':!*go.sum')
printf '%s\n' "$diff" | sed -n 's/^>//p'
echo '(end of the added lines)'
