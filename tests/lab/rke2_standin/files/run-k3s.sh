#!/bin/sh
# Stand-in for the entry point of rancher/system-agent-installer-k3s.
set -eux
stamp=${K3S_DATA_DIR:-/var/lib/rancher/k3s}/restart_stamp
install "$CATTLE_AGENT_EXECUTION_PWD/k3s" /usr/local/bin/k3s
changed=true
[ "$(cat "$stamp" 2>/dev/null)" != "${RESTART_STAMP:-}" ] || changed=false
INSTALL_K3S_FORCE_RESTART=$changed installer.sh
mkdir -p "$(dirname "$stamp")"
echo "${RESTART_STAMP:-}" >"$stamp"
