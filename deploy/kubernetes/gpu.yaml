# Adds workers with one card each to the cluster of cluster.yaml.
apiVersion: kubernetes.dask.org/v1
kind: DaskWorkerGroup
metadata:
  name: nosomap-gpu
spec:
  cluster: nosomap
  worker:
    replicas: 1
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: tls
          secret: {secretName: nosomap-worker-tls, defaultMode: 0440}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: worker
          image: registry.example.org/nosomap-gpu
          args:
            - dask
            - worker
            - --name=$(DASK_WORKER_NAME)
            - --nthreads=2
            - --memory-limit=4GB
            - --resources=GPU=1
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          env:
            # The operator would set a tcp:// address.
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://nosomap-scheduler:8786"}
          envFrom:
            - secretRef: {name: nosomap-storage}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi, nvidia.com/gpu: "1"}
          volumeMounts:
            - {name: tls, mountPath: /etc/nosomap/tls, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
