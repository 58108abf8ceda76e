# The settings of every scheduler and worker. Each process needs only ca.pem and its role's files.
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      min-version: 1.3
      ca-file: /etc/nosomap/tls/ca.pem
      scheduler:
        cert: /etc/nosomap/tls/scheduler.pem
        key: /etc/nosomap/tls/scheduler.key
      worker:
        cert: /etc/nosomap/tls/worker.pem
        key: /etc/nosomap/tls/worker.key
      # A submitted job's driver is a task that opens a client, with its worker's certificate.
      client:
        cert: /etc/nosomap/tls/worker.pem
        key: /etc/nosomap/tls/worker.key
  scheduler:
    # A worker that is silent for this long counts as dead, and its tasks run elsewhere.
    worker-ttl: 60s
    # Dask's HTTP server cannot be turned off and asks for no certificate, so it serves nothing.
    http:
      routes: []
  worker:
    http:
      routes: []
