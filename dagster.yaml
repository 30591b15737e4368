telemetry:
  enabled: false

# The sign-up dialog that would cover the first page.
nux:
  enabled: false

# Fails a run that was killed as it started. The sensor `register_files` sees to later deaths.
run_monitoring:
  enabled: true

# Runs take turns at the warehouse's writer lock anyway. In the queue they wait without a process.
concurrency:
  runs:
    max_concurrent_runs: 2
