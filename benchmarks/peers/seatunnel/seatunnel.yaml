seatunnel:
  engine:
    classloader-cache-mode: true
    slot-service: { dynamic-slot: true }
    checkpoint:
      timeout: 600000
      storage:
        type: localfile
        plugin-config: { namespace: checkpoints/ }
    telemetry:
      metric: { enabled: false }
