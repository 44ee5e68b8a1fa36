# yaml-language-server: $schema=../cluster.schema.json
# No route to the internet. The hub hands out the files in `artifacts`:
#   sha256sum-amd64.txt  rke2.linux-amd64.tar.gz  rke2-images.linux-amd64.tar.zst
# Every other image comes from a registry on the site.
kubernetesVersion: v1.34.3+rke2r1
artifacts: /srv/rke2
machineGlobalConfig:
  disable-default-registry-endpoint: true
registries:
  mirrors:
    "*":
      endpoint:
        - https://registry.example.com:5000
  configs:
    registry.example.com:5000:
      auth:
        username: nodes
        password: replace-this-password
      tls:
        ca_file: /etc/ssl/certs/site-ca.pem  # on each node; or paste the PEM under caBundle
