#!/usr/bin/env bash
# Runs the JUnit tests of jni/fe on the jars that ship, in an empty working folder.
# Usage: junit.sh JAVA FE_BUILD_DIR [ARGUMENT OF JUNIT...]
set -euo pipefail
java=$1 classes=$2/target/test-classes class_path="$2/jars/*:$2/test-jars/*"
shift 2
(($#)) || set -- --scan-class-path "$classes"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
LC_ALL=C.UTF-8 "$java" -ea -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$classes:$class_path" \
  org.junit.platform.console.ConsoleLauncher execute --disable-banner --disable-ansi-colors --fail-if-no-tests "$@"
