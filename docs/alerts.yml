# Prometheus alert rules. runbook.md says what to do about each.
groups:
  - name: wsrgate
    rules:
      - alert: WsrgateNotReady
        expr: wsrgate_ready == 0 or absent(wsrgate_ready)
        for: 2m
      - alert: WsrgateDeadLetters
        expr: wsrgate_dead_letters > 0
      - alert: WsrgateOldMessage
        expr: wsrgate_queue_oldest_age_seconds{queue!="dead"} > 3600
        for: 5m
      - alert: WsrgateQueueNearlyFull
        expr: wsrgate_queue_depth / wsrgate_queue_capacity > 0.9
        for: 5m
      - alert: WsrgateServiceDown
        expr: sum without (state) (wsrgate_service_state{state=~"down|failing"}) == 1
        for: 5m
      - alert: WsrgateGap
        expr: wsrgate_groups_with_gaps > 0
        for: 30m
      - alert: WsrgateSlowCommits
        expr: histogram_quantile(0.99, rate(wsrgate_commit_seconds_bucket[5m])) > 0.5
        for: 10m
      - alert: WsrgateDiskLow
        expr: wsrgate_disk_free_bytes < 5e9
      - alert: WsrgateCertificateExpiring
        expr: wsrgate_certificate_expiry_timestamp_seconds - time() < 14 * 86400
