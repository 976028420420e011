#!/bin/sh
# Makes COMMANDS.md.
for file in commands/*.sh; do
  echo "- $(basename "$file" .sh): $(sed -n '1s/^# //p' "$file")"
done > COMMANDS.md
