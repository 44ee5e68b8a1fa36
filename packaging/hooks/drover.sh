# shellcheck shell=sh
# What the DEB and the RPM of the agent do around their files. Nothing here touches RKE2.

drop_in=/etc/systemd/system/rancher-system-agent.service.d/drover.conf

has_systemd() { [ -d /run/systemd/system ]; }
runs_packaged() { grep -qs '^ExecStart=/usr/bin/drover ' "$1"; }
# `drover join` from the install script writes a unit for the binary that it installed.
runs_another() { grep -qs '^ExecStart=/' "$1" && ! runs_packaged "$1"; }
another_drover_serves() { runs_another "$drop_in" || runs_another /etc/systemd/system/drover.service; }

refresh() {
  has_systemd || return 0
  systemctl daemon-reload || true
  journalctl --update-catalog || true
}

# Starts nothing. The restart is only queued: it waits for a running plan, which may be waiting for this package manager.
after_install() {
  refresh
  if another_drover_serves; then
    echo "drover: this host's service runs a copy that is not the package's. To change over, delete that copy and run its join command again." >&2
  elif has_systemd; then
    unit=drover.service
    ! runs_packaged "$drop_in" || unit=rancher-system-agent.service
    systemctl try-restart --no-block "$unit" || true
  fi
}

before_remove() {
  ! another_drover_serves || return 0
  if runs_packaged "$drop_in"; then
    # Rancher's upgrader enables its unit again, and with the drop-in left that would start nothing.
    /usr/bin/drover leave || rm -f "$drop_in"
    return 0
  fi
  ! has_systemd || systemctl stop drover.service || true
  rm -f /etc/systemd/system/multi-user.target.wants/drover.service /etc/systemd/system/drover.service
}

after_remove() { refresh; }

purge() {
  another_drover_serves || rm -rf /etc/drover /var/lib/drover /run/drover
}
