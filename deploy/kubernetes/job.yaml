# A job that runs Touba. A native sidecar (Kubernetes 1.29 or later) lets it complete, and sends its last run first.
apiVersion: batch/v1
kind: Job
metadata:
  name: my-batch
spec:
  template:
    spec:
      restartPolicy: Never
      # No fsGroup: it makes the journal readable by a group, and Touba then refuses to open it.
      securityContext:
        # Only its owner can read the journal, so both containers take this uid.
        runAsUser: 1000
        runAsGroup: 1000
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      # The sidecar is stopped after the application, and then delivers for up to 20 s.
      terminationGracePeriodSeconds: 60
      initContainers:
        # No probes: one for startup would delay the application, and one for readiness could take it out of service.
        - name: touba-otel
          image: touba-otel:0.1.0
          restartPolicy: Always
          args:
            - watch
            - /data/.touba/traces.sqlite
            # The journal ends with the pod, so a run that is open then will never finish.
            - --abandon-on-exit
            - --threads=2
            - --max-store-size=256MiB
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: k8s.pod.name=$(POD_NAME),k8s.namespace.name=$(POD_NAMESPACE)
            - name: OTEL_SERVICE_NAME
              value: my-batch
            - name: OTEL_EXPORTER_OTLP_ENDPOINT
              value: http://otel-gateway:4318
            # A job can end between two scrapes, so its metrics are pushed.
            - name: OTEL_METRICS_EXPORTER
              value: otlp
            - name: TOUBA_OTEL_LISTEN
              value: "off"
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            # No CPU limit: throttled in the middle of a read, it would keep Touba waiting for the journal.
            limits: { memory: 384Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: journal, mountPath: /data, readOnly: true }
            - { name: touba-otel, mountPath: /var/lib/touba-otel }
      containers:
        # Yours. Have it keep its journal at /data/.touba/traces.sqlite, and let Touba make that folder: a volume's own
        # top folder is writable by all, which Touba refuses.
        - name: app
          image: my-agents:1.0.0
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: journal, mountPath: /data }
      # These two must live equally long. A journal that outlives the state is sent again.
      volumes:
        - { name: journal, emptyDir: {} }
        - { name: touba-otel, emptyDir: {} }
