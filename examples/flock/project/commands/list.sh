# Show each expense
expenses | while read -r category cents; do
  echo "$category $(money "$cents")"
done
