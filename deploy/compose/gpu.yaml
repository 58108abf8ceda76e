# Adds a worker on the first card. For each further card, copy the service and change its id.
services:
  gpu-worker-0:
    extends: {file: compose.yaml, service: worker}
    build:
      args: {EXTRA: gpu}
    command:
      - dask
      - worker
      - tls://scheduler:8786
      - --nthreads=2
      - --memory-limit=4GB
      - --resources=GPU=1
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    deploy:
      replicas: 1
      resources:
        reservations:
          devices:
            - {driver: nvidia, device_ids: ["0"], capabilities: [gpu]}
