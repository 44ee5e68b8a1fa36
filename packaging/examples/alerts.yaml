# Prometheus rules for a hub that is scraped as the job drover-hub. docs/fleet.md has the scrape settings.
groups:
  - name: drover
    rules:
      - alert: DroverNodeStalled
        expr: drover_node_stalled
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is blocked by {{ $labels.code }}"
          description: "On the hub's host: drover-hub node show {{ $labels.node }}"
      - alert: DroverNodeOffline
        expr: drover_node_offline
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has no connection to the hub"
      - alert: DroverHubDown
        expr: up{job="drover-hub"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The hub does not answer, or its viewer token has expired. Nodes keep running.
      - alert: DroverHubCannotStore
        expr: drover_hub_store_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The hub cannot write its database, so no node can join. Check its disk.
      - alert: DroverHubLeftPaused
        expr: drover_hub_paused == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "The hub sends no plans until: drover-hub resume"
      - alert: DroverHubCertificateEnds
        expr: drover_hub_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The hub's certificate ends within 14 days. Replace the files of --tls-cert and --tls-key.
