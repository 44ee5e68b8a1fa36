#cloud-config
# Joins a new host to Rancher. The command goes through a file, so that its token is in no process's arguments.
write_files:
  - path: /run/rancher-command
    permissions: "0600"
    content: |
      PASTE THE REGISTRATION COMMAND HERE, WITH ITS ROLE FLAGS
runcmd:
  - curl -fsSL --retry 10 --retry-connrefused -o /run/install-drover.sh https://files.example.com/drover/install.sh
  - sh /run/install-drover.sh --from - </run/rancher-command && rm /run/rancher-command
