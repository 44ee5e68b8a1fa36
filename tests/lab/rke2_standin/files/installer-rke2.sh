#!/bin/sh
# Stand-in for RKE2's install.sh: its offline tar method. It enables and starts nothing.
set -eu
cd "$INSTALL_RKE2_ARTIFACT_PATH"
archive=rke2.linux-$(dpkg --print-architecture).tar.gz
echo "[INFO]  verifying tarball"
grep -h " $archive\$" sha256sum-*.txt | sha256sum --check --quiet ||
  { echo "[ERROR]  download sha256 does not match" >&2; exit 1; }

prefix=${INSTALL_RKE2_TAR_PREFIX:-/usr/local}
if [ "$prefix" = /usr/local ] && { mountpoint -q /usr/local || [ ! -w /usr/local ]; }; then
  prefix=/opt/rke2
  echo "[WARN]  /usr/local is read-only or a mount point; installing to $prefix" >&2
fi
echo "[INFO]  unpacking tarball file to $prefix"
mkdir -p "$prefix"
tar -xzf "$archive" -C "$prefix"
if [ "$prefix" != /usr/local ]; then
  sed -i "s|/usr/local|$prefix|" "$prefix"/lib/systemd/system/rke2-*.service
  mv "$prefix"/lib/systemd/system/rke2-*.service /etc/systemd/system/
fi
[ -n "${INSTALL_RKE2_SKIP_RELOAD:-}" ] || systemctl daemon-reload
