# Fails unless the message on standard input has some text, and the repository's commit-msg hook accepts it.
file=$(mktemp)
trap 'rm -f "$file"' EXIT
cat > "$file"
grep -q . "$file" || { echo "The commit message is empty."; exit 1; }
git hook run --ignore-missing commit-msg -- "$file"
