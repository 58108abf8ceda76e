# A scheduler and workers for the Dask operator. docs/deploy.md makes the three secrets.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: nosomap
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: tls
          secret: {secretName: nosomap-scheduler-tls, defaultMode: 0440}
      containers:
        - name: scheduler
          image: registry.example.org/nosomap
          args:
            - dask
            - scheduler
            - --protocol=tls
            - --host=0.0.0.0
            - --port=8786
            - --no-dashboard
            - --dashboard-address=0.0.0.0:8787
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            tcpSocket: {port: http-dashboard}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: tls, mountPath: /etc/nosomap/tls, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: nosomap
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        # This port answers 404 to everything. The operator removes no worker without an answer.
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 3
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
      containers:
        - name: worker
          image: registry.example.org/nosomap
          args:
            - dask
            - worker
            - --name=$(DASK_WORKER_NAME)
            - --nthreads=2
            - --memory-limit=4GB
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          env:
            # The operator would set a tcp:// address.
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://nosomap-scheduler:8786"}
          envFrom:
            - secretRef: {name: nosomap-storage}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: tls, mountPath: /etc/nosomap/tls, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
