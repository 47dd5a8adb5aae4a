#!/usr/bin/env bash
# Checks the format of Java files, or formats them, or runs Checkstyle with its rules for Google's style.
# Usage: .ci/java/lint.sh check-format|format|checkstyle FILE...
set -euo pipefail
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
jars=$here/../../build/java-linters

if ! cmp -s "$here/pom.xml" "$jars/pom.xml"; then
  echo "Fetching the Java linters"
  rm -rf "$jars"
  mvn --batch-mode --quiet --strict-checksums --file "$here/pom.xml" dependency:copy-dependencies \
    "-DoutputDirectory=$jars"
  cp "$here/pom.xml" "$jars/"
fi

run() { java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dfile.encoding=UTF-8 -cp "$jars/*" "$@"; }
format() {
  run --add-exports=jdk.compiler/com.sun.tools.javac.{api,code,file,parser,tree,util}=ALL-UNNAMED \
    com.google.googlejavaformat.java.Main "$@"
}

case $1 in
  check-format) format --dry-run --set-exit-if-changed "${@:2}" ;;
  format) format --replace "${@:2}" ;;
  checkstyle)
    run -Dorg.checkstyle.google.severity=error "-Dorg.checkstyle.google.suppressionfilter.config=$here/suppressions.xml" \
      com.puppycrawl.tools.checkstyle.Main -c /google_checks.xml "${@:2}"
    ;;
  *) echo "unknown command $1" >&2 && exit 2 ;;
esac
