# A scheduler, workers and an object store on one machine. docs/deploy.md has the variables.
name: nosomap

x-service: &service
  # The keys are private to their owner, so the containers run as that user.
  user: ${NOSOMAP_USER:?set it to UID:GID of the owner of the certificates}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-build: &build
  context: ../..
  dockerfile: deploy/Dockerfile
  args:
    PYTHON: ${NOSOMAP_PYTHON:-3.13}

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?choose a name for the account on the object store}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?choose a long random secret}

x-workspace: &workspace
  <<: *credentials
  AWS_ENDPOINT_URL: https://storage:8333
  AWS_CA_BUNDLE: /etc/nosomap/tls/ca.pem
  AWS_EC2_METADATA_DISABLED: "true"
  FSSPEC_S3: '{"config_kwargs": {"client_cert": "/etc/nosomap/tls/worker.key"}}'

x-authority: &authority {source: ca.pem, target: /etc/nosomap/tls/ca.pem}

x-worker-secrets: &worker-secrets
  - *authority
  - {source: worker.pem, target: /etc/nosomap/tls/worker.pem}
  - {source: worker.key, target: /etc/nosomap/tls/worker.key}

services:
  scheduler:
    <<: *service
    build: *build
    command:
      - dask
      - scheduler
      - --protocol=tls
      - --host=0.0.0.0
      - --port=8786
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    ports: ["${NOSOMAP_BIND:-127.0.0.1}:8786:8786"]
    secrets:
      - *authority
      - {source: scheduler.pem, target: /etc/nosomap/tls/scheduler.pem}
      - {source: scheduler.key, target: /etc/nosomap/tls/scheduler.key}

  worker:
    <<: *service
    build: *build
    command:
      - dask
      - worker
      - tls://scheduler:8786
      - --nthreads=2
      - --memory-limit=4GB
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    environment: *workspace
    secrets: *worker-secrets
    depends_on:
      scheduler: {condition: service_started}
      bucket: {condition: service_completed_successfully}
    deploy:
      replicas: ${NOSOMAP_WORKERS:-2}
      resources:
        limits: {memory: 4G}

  storage:
    <<: *service
    image: docker.io/chrislusf/seaweedfs:4.18
    # The image's own entry point would add flags, one of which reserves gigabytes of disk.
    entrypoint: [weed]
    command:
      - server
      - -dir=/data
      # The master, the volume server and the filer check nobody, so they stay on loopback.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.port=9333
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.port=8080
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -filer.port=8888
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -s3.cert.file=/etc/nosomap/tls/storage.pem
      - -s3.key.file=/etc/nosomap/tls/storage.key
      - -s3.cacert.file=/etc/nosomap/tls/ca.pem
      - -s3.tlsVerifyClientCert
    environment:
      <<: *credentials
      WEED_LEVELDB2_DIR: /data/filer
      # The gateway also opens a gRPC port, on the same address as S3.
      WEED_GRPC_CA: /etc/nosomap/tls/ca.pem
      WEED_GRPC_S3_CERT: /etc/nosomap/tls/storage.pem
      WEED_GRPC_S3_KEY: /etc/nosomap/tls/storage.key
    ports: ["${NOSOMAP_BIND:-127.0.0.1}:8333:8333"]
    volumes:
      - type: bind
        source: ${NOSOMAP_STORAGE:?set it to the folder that holds the objects}
        target: /data
        bind: {create_host_path: false}
    secrets:
      - *authority
      - {source: storage.pem, target: /etc/nosomap/tls/storage.pem}
      - {source: storage.key, target: /etc/nosomap/tls/storage.key}

  bucket:
    <<: *service
    restart: "no"
    build: *build
    command: [python, /opt/make_bucket.py, nosomap]
    environment: *workspace
    secrets: *worker-secrets
    depends_on: [storage]

secrets:
  ca.pem: {file: "${NOSOMAP_TLS:?set it to the folder that nosomap certificates wrote}/ca.pem"}
  scheduler.pem: {file: "${NOSOMAP_TLS}/scheduler.pem"}
  scheduler.key: {file: "${NOSOMAP_TLS}/scheduler.key"}
  worker.pem: {file: "${NOSOMAP_TLS}/worker.pem"}
  worker.key: {file: "${NOSOMAP_TLS}/worker.key"}
  storage.pem: {file: "${NOSOMAP_TLS}/storage.pem"}
  storage.key: {file: "${NOSOMAP_TLS}/storage.key"}
