#!/bin/sh
# A test runner in miniature. Each file in tests/ calls `check NAME CONDITION` or `skip NAME`.
# A line of src/ counts as covered unless it says "untested".
status=0
check() {
  sh -c "$2" 2> /dev/null
  case $? in
    0) echo "<testcase name='$1'/>" ;;
    127) echo "<testcase name='$1'><error/></testcase>" && status=1 ;;
    *) echo "<testcase name='$1'><failure/></testcase>" && echo "FAILED: $1" >&2 && status=1 ;;
  esac
}
skip() { echo "<testcase name='$1'><skipped/></testcase>"; }

{
  echo '<testsuite>'
  for file in tests/*.sh; do
    # shellcheck source=/dev/null
    [ ! -f "$file" ] || . "./$file"
  done
  echo '</testsuite>'
} > junit.xml
awk 'BEGIN { print "SF:src" } { print "DA:" NR "," !/untested/ } END { print "end_of_record" }' src/* > lcov.info
exit $status
