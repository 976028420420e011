# Fails unless the service $NAME answers at $URL.
curl --fail --silent --show-error --globoff --max-time 10 --proto =http,https --output /dev/null --url "$URL" || {
  echo "$NAME does not answer at $URL. Start it, or take it out of \`services\`, and launch again."
  exit 1
}
