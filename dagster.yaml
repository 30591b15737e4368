telemetry:
  enabled: false

# Runs take turns at the warehouse's writer lock anyway. In the queue they wait without a process.
concurrency:
  runs:
    max_concurrent_runs: 2
