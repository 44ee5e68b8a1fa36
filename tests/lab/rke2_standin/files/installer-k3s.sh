#!/bin/sh
# Stand-in for K3s's install.sh with the binary already in place. Its restart blocks.
set -eu
here=$(dirname "$(command -v "$0")")
unit=k3s
[ "${INSTALL_K3S_EXEC:-server}" = server ] || unit=k3s-agent
install "$here/k3s-killall.sh" "$here/k3s-uninstall.sh" /usr/local/bin/
install -m 644 "$here/$unit.service" /etc/systemd/system/
systemctl daemon-reload
[ "${INSTALL_K3S_SKIP_ENABLE:-}" != true ] || exit 0
systemctl enable "$unit"
[ "${INSTALL_K3S_SKIP_START:-}" != true ] || exit 0
if [ "${INSTALL_K3S_FORCE_RESTART:-}" = true ]; then
  systemctl restart "$unit"
else
  systemctl start "$unit"
fi
