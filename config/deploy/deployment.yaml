# The daemon. Needs account.yaml. One replica holds a stack's Lease and the other stands by.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fitout
  namespace: fitout
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: fitout
      app.kubernetes.io/component: daemon
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      serviceAccountName: fitout
      # Service links would set FITOUT_* variables if a Service were named after it.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: *labels
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: fitout
          # Build it from the Containerfile and push it to your registry.
          image: registry.example.com/fitout:0.5.2
          args: [run, -f, /etc/fitout/stacks, --listen, "0.0.0.0:9464"]
          ports:
            - { name: http, containerPort: 9464 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: { cpu: 20m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: stacks, mountPath: /etc/fitout/stacks, readOnly: true }
            # For charts.
            - { name: cache, mountPath: /var/cache/fitout }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: cache, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - name: stacks
          configMap: { name: fitout-stacks }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fitout
  namespace: fitout
spec:
  maxUnavailable: 1
  # A broken fitout must never block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: fitout
      app.kubernetes.io/component: daemon
