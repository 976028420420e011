for command in commands/*.sh; do
  grep -q "^- $(basename "$command" .sh):" COMMANDS.md || fail "COMMANDS.md lacks $command; run sh index.sh"
done
