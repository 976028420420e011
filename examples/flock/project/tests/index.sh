for command in commands/*.sh; do
  if ! grep -q "^- $(basename "$command" .sh):" COMMANDS.md; then
    echo "FAIL $file: COMMANDS.md lacks $command; run sh index.sh"
    failed=1
  fi
done
