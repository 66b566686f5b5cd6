#!/bin/sh
# Usage: sh windows-node.sh DIR NODE_VERSION
# Puts conda-forge's Node for Windows into DIR, with Benchwire's dependencies as npm installs them on Windows.
set -eu
dir=$1 root=$(dirname "$0")/../..
[ ! -e "$dir" ] || exit 0
# The folder appears whole or not at all.
partial=$dir.partial
rm -rf "$partial"
mkdir -p "$partial/app"
trap 'rm -rf "$partial"' EXIT
micromamba create --yes --quiet --platform win-64 --prefix "$partial/conda" --channel conda-forge "nodejs==$2"
cp "$partial/conda/node.exe" "$root/package.json" "$root/package-lock.json" "$partial/app"
npm ci --prefix "$partial/app" --os=win32 --cpu=x64 --omit=dev --ignore-scripts --no-audit --no-fund --loglevel=error
mv "$partial/app" "$dir"
