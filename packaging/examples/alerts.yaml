# Prometheus rules for a hub that is scraped as the job drover-hub. docs/reference/fleet.md has the scrape settings.
# The label cluster is there only for a cluster that reports to the hub. What is about one node has its role, such as
# "etcd,controlplane", so a route can match role=~".*etcd.*".
groups:
  - name: drover
    rules:
      - alert: DroverNoApiServer
        expr: drover_cluster_api_answers == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No API server answers.
          description: "On the hub's host: drover-hub nodes"
      - alert: DroverClusterUnobserved
        expr: drover_cluster_api_servers{state="unknown"} > 0 unless ignoring(state) drover_cluster_api_answers
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No node can tell the hub whether an API server answers.
      - alert: DroverQuorumLost
        expr: drover_cluster_quorum{state="lost"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: etcd has no quorum, so nothing in the cluster can change.
          description: "On the hub's host: drover-hub nodes"
      # A cluster of one or two members never has one to spare, so this needs a member that is out.
      - alert: DroverQuorumAtRisk
        expr: drover_cluster_quorum{state="at-risk"} == 1 and ignoring(state) drover_cluster_etcd_members{state!="answering"} > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: An etcd member is out, and the loss of one more would end the quorum.
          description: "On the hub's host: drover-hub nodes"
      - alert: DroverOperationHalted
        expr: drover_operation_halted
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Operation {{ $labels.operation }} ({{ $labels.kind }}) has halted at {{ $labels.node }}"
          description: "On the hub's host: drover-hub ops show {{ $labels.operation }}"
      - alert: DroverOperationFailed
        expr: drover_operation_failed
        labels: {severity: warning}
        annotations:
          summary: "Operation {{ $labels.operation }} ({{ $labels.kind }}) has failed at {{ $labels.node }}"
          description: "On the hub's host: drover-hub ops show {{ $labels.operation }}"
      # By default RKE2 and K3s take a snapshot every 12 hours. These two allow for a new cluster, and for one miss.
      - alert: DroverSnapshotOld
        expr: time() - (drover_cluster_snapshot_timestamp_seconds > 0) > 26 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The newest etcd snapshot is {{ $value | humanizeDuration }} old"
          description: "On the hub's host: drover-hub snapshot save"
      - alert: DroverNoSnapshot
        expr: drover_cluster_snapshot_timestamp_seconds == 0
        for: 13h
        labels: {severity: warning}
        annotations:
          summary: No server that is online has an etcd snapshot.
          description: "On the hub's host: drover-hub snapshot save"
      - alert: DroverCertificateEnds
        expr: drover_cluster_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A certificate of {{ $labels.node }} ends within 30 days"
          description: "On the hub's host: drover-hub rotate certificates"
      - alert: DroverNodeDrifted
        expr: drover_node_drifted
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} differs from its plan: {{ $labels.code }}"
          description: "On the hub's host: drover-hub node show {{ $labels.node }}"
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
