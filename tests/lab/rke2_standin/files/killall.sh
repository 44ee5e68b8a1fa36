#!/bin/sh
# Stand-in: stops the services and their pods. Data stays.
data=${RKE2_DATA_DIR:-/var/lib/rancher/@PROGRAM@}
systemctl stop '@PROGRAM@.service' '@PROGRAM@-*.service' 2>/dev/null
findmnt -rno TARGET | grep -E '^(/run/k3s|/var/lib/kubelet)' | sort -r | xargs -r umount
rm -rf /run/k3s "$data/agent/pod-manifests"
