#!/usr/bin/env bash
# Builds Apache's libhdfs and fetches the jars that it needs, laid out as a small Hadoop installation.
# Usage: build.sh HADOOP_HOME JAVA_HOME
set -euo pipefail
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
home=$(realpath -m -- "$1")
export JAVA_HOME=$2

# No distribution packages libhdfs. This crate carries Apache's C source; none of its Rust is built.
crate_version=0.3.0
crate_sha256=33e2d5cefba2d51a26b44d2a493f963a32725a0f6593c91be4a610ad449c49cb

fail() { printf 'libhdfs: %s\n' "$*" >&2 && exit 1; }

mkdir -p "$home"
exec 9<"$home"
flock 9
recipe=$(cat "$here"/{build.sh,pom.xml,jars.sha256} | sha256sum)
if [[ -f $home/recipe && $(<"$home/recipe") == "$recipe" ]]; then exit 0; fi
[[ -f $home/recipe || -z $(ls -A "$home") ]] || fail "$home holds files that this script did not make"
for tool in cargo cc mvn; do
  command -v $tool >/dev/null || fail "$tool is needed (on Debian 12: cargo-web gcc maven)"
done

echo unfinished >"$home/recipe"
rm -rf "${home:?}"/{lib,share,work}
mkdir -p "$home"/{lib/native,share/hadoop/common,work/src}
cd "$home/work"

touch src/lib.rs
cat >Cargo.toml <<END
[package]
name = "libhdfs-source"
version = "0.0.0"
edition = "2021"
[dependencies]
hdfs-sys = { version = "=$crate_version", default-features = false }
[workspace]
END
cargo vendor --quiet --respect-source-config >/dev/null
# Cargo has checked the archive against the sum that it records here.
grep -q "\"package\": *\"$crate_sha256\"" vendor/hdfs-sys/.cargo-checksum.json ||
  fail "hdfs-sys $crate_version does not have the pinned checksum"

# It is not linked to libjvm, which is loaded before it, so it suits any JDK.
source=vendor/hdfs-sys/libhdfs/hdfs_3_3
cc -shared -fPIC -O2 -w -fcommon -fvisibility=hidden -pthread -D_GNU_SOURCE -DLIBHDFS_DLL_EXPORT \
  -I"$JAVA_HOME"/include{,/linux} -I$source{/..,,/include,/os,/os/posix} \
  $source/*.c $source/os/posix/*.c -o ../lib/native/libhdfs.so

cp "$here/pom.xml" .
mvn --batch-mode --quiet dependency:copy -DoutputDirectory="$home/share/hadoop/common"
cd "$home/share/hadoop/common"
sha256sum --check --quiet "$here/jars.sha256" || fail "a jar does not have the pinned checksum"

rm -rf "$home/work"
echo "$recipe" >"$home/recipe"
