# Fails unless OpenSpec is installed.
openspec --version || {
  echo "Full mode needs OpenSpec: run \`npm install -g @fission-ai/openspec\`, or plan with \`-i mode=lite\`."
  exit 1
}
