# Opens the OpenSpec change $CHANGE.
rm -rf "openspec/changes/${CHANGE:?}"
openspec new change "$CHANGE"
git checkout HEAD -- "openspec/changes/$CHANGE"
