#!/usr/bin/env bash
# Fetches DuckDB's library and its header, of one release, from packages that its makers publish.
# Usage: fetch.sh DUCKDB_HOME PROCESSOR
set -euo pipefail
home=$(realpath -m -- "$1")

fail() { printf 'duckdb: %s\n' "$*" >&2 && exit 1; }

# Debian has no DuckDB. The Node.js package has the library and no header; the crate has the source. Nothing of either
# is run or built.
package_version=1.5.6-r.1
crate_version=1.10506.0
crate_sha256=0aac3459f2f7f0221d5be9114fa77ff5877040c8de456d3b986a680579fe202b
case $2 in
  x86_64) platform=x64 package_sha256=1b9f82478539bb9a1d1df44bd103121a12ae52142c07158dc52b97d2ec1d69ff ;;
  aarch64) platform=arm64 package_sha256=3a45a6305b3235a781ed9de25aa795a3862acd042782d1f864e1bdb656de212b ;;
  *) fail "there is no library for $2. Configure with -DKRPC_BUILD_DAEMONS=OFF" ;;
esac

mkdir -p "$home"
exec 9<"$home"
flock 9
recipe="$package_sha256 $crate_sha256"
# Cleaning a build folder removes the two files.
if [[ -f $home/lib/libduckdb.so && -f $home/include/duckdb.h && -f $home/recipe ]]; then
  [[ $(<"$home/recipe") != "$recipe" ]] || exit 0
fi
[[ -f $home/recipe || -z $(find "$home" ! -type d) ]] || fail "$home holds files that this script did not make"
for tool in cargo npm; do
  command -v $tool >/dev/null || fail "$tool is needed (on Debian 12: cargo-web npm)"
done

echo unfinished >"$home/recipe"
rm -rf "${home:?}"/{lib,include,work}
mkdir -p "$home"/{lib,include,work/src}
cd "$home/work"

npm pack --loglevel=error "@duckdb/node-bindings-linux-$platform@$package_version" >/dev/null
package=duckdb-node-bindings-linux-$platform-$package_version.tgz
sha256sum --check --quiet <<<"$package_sha256  $package" || fail "$package does not have the pinned checksum"
tar --extract --file "$package" --touch --no-same-owner --strip-components=1 --directory ../lib \
  package/{libduckdb.so,LICENSE}

touch src/lib.rs
cat >Cargo.toml <<END
[package]
name = "duckdb-source"
version = "0.0.0"
edition = "2021"
[dependencies]
libduckdb-sys = { version = "=$crate_version", default-features = false }
[workspace]
END
cargo vendor --quiet --respect-source-config >/dev/null
# Cargo has checked the archive against the sum that it records here.
grep -q "\"package\": *\"$crate_sha256\"" vendor/libduckdb-sys/.cargo-checksum.json ||
  fail "libduckdb-sys $crate_version does not have the pinned checksum"
tar --extract --file vendor/libduckdb-sys/duckdb.tar.gz --touch --no-same-owner --strip-components=3 \
  --directory ../include duckdb/src/include/duckdb.h

cd "$home"
rm -rf work
echo "$recipe" >recipe
