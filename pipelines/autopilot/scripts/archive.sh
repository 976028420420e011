# Archives the change $CHANGE, and prints its new folder.
openspec archive "$CHANGE" --yes >&2
test ! -e "openspec/changes/$CHANGE"
for folder in openspec/changes/archive/????-??-??-"$CHANGE"; do latest=$folder; done
echo "$latest"
