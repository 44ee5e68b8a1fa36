# shellcheck shell=sh
# What the DEB and the RPM of the hub do around their files.

has_systemd() { [ -d /run/systemd/system ]; }

# Starts nothing. The unit takes this user, where it exists, in place of a dynamic one.
after_install() {
  systemd-sysusers /usr/lib/sysusers.d/drover-hub.conf
  chgrp drover-hub /etc/drover-hub
  chmod 0750 /etc/drover-hub
  has_systemd || return 0
  systemctl daemon-reload || true
  systemctl try-restart drover-hub.service || true
}

before_remove() {
  ! has_systemd || systemctl stop drover-hub.service || true
  rm -f /etc/systemd/system/multi-user.target.wants/drover-hub.service
}

after_remove() {
  ! has_systemd || systemctl daemon-reload || true
}

# The user stays, as Debian's policy advises: files elsewhere may belong to it.
purge() {
  rm -rf /etc/drover-hub /var/lib/drover-hub /var/lib/private/drover-hub
}
