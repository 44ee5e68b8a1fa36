#!/bin/sh
# Stand-in for the entry point of rancher/system-agent-installer-rke2.
set -eux
state=${RKE2_DATA_DIR:-/var/lib/rancher/rke2}/system-agent-installer
unit=rke2-${INSTALL_RKE2_TYPE:-${INSTALL_RKE2_EXEC:-server}}
mkdir -p "$state"
INSTALL_RKE2_ARTIFACT_PATH=$CATTLE_AGENT_EXECUTION_PWD installer.sh

# The file's bytes decide on a restart, so the order of the environment counts. A shell would
# shuffle that order, which is why it is read as this script received it.
fingerprint() { cat "$state/rke2-sa.env" "$state/rke2_restart_stamp" 2>/dev/null | sha256sum; }
before=$(fingerprint)
umask 077
tr '\0' '\n' </proc/$$/environ |
  { grep -E '^(RKE2_|(NO|HTTP|HTTPS)_PROXY=|(no|http|https)_proxy=)' || true; } >"$state/rke2-sa.env"
echo "${RESTART_STAMP:-}" >"$state/rke2_restart_stamp"
umask 022

mkdir -p "/etc/systemd/system/$unit.service.d"
printf '[Service]\nEnvironmentFile=-%s\n' "$state/rke2-sa.env" \
  >"/etc/systemd/system/$unit.service.d/10-sa.conf"
systemctl daemon-reload

[ "${INSTALL_RKE2_SKIP_ENABLE:-}" != true ] || exit 0
systemctl enable "$unit"
[ "${INSTALL_RKE2_SKIP_START:-}" != true ] || exit 0
if [ "$(fingerprint)" != "$before" ]; then
  systemctl --no-block restart "$unit"
else
  systemctl --no-block start "$unit"
fi
