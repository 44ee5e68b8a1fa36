#!/bin/sh
# Stand-in: removes the program and all its data.
prefix=$(cd "$(dirname "$0")/.." && pwd)
"$prefix/bin/@PROGRAM@-killall.sh"
for unit in @PROGRAM@ @PROGRAM@-server @PROGRAM@-agent; do
  systemctl disable "$unit" 2>/dev/null
  rm -f "$prefix/lib/systemd/system/$unit".* "/etc/systemd/system/$unit".service*
done
systemctl daemon-reload
rm -rf "${RKE2_DATA_DIR:-/var/lib/rancher/@PROGRAM@}" /etc/rancher/@PROGRAM@ /etc/rancher/node \
  /etc/cni /opt/cni/bin /var/lib/cni /var/lib/kubelet /var/log/pods /var/log/containers \
  "$prefix/share/@PROGRAM@" "$prefix"/bin/@PROGRAM@*
