# Fails unless something has changed since $BASE, and the repository's commit-msg hook accepts the message on standard input.
if git diff --quiet "$BASE" HEAD --; then
  echo "Nothing has changed."
  exit 1
fi
message=$(mktemp)
trap 'rm -f "$message"' EXIT
cat > "$message"
git hook run --ignore-missing commit-msg -- "$message" || {
  echo "The commit-msg hook refused the message. Give one that it accepts as commit_message."
  exit 1
}
