# Fails unless OpenSpec can archive the change $CHANGE.
openspec archive "$CHANGE" --yes
test ! -e "openspec/changes/$CHANGE"
