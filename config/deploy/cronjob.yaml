# Scheduled drift repair, in place of the daemon. Needs account.yaml.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fitout-repair
  namespace: fitout
spec:
  schedule: "7,22,37,52 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      # The next run is the retry.
      backoffLimit: 0
      # Status 2 means that a change is held. Failing is a Job's only way to ask for a person, and the
      # reason PodFailurePolicy tells this from an error, whose reason is BackoffLimitExceeded.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: { operator: In, values: [2] }
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels:
            app.kubernetes.io/name: fitout
            app.kubernetes.io/component: repair
        spec:
          restartPolicy: Never
          serviceAccountName: fitout
          enableServiceLinks: false
          nodeSelector:
            kubernetes.io/os: linux
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: fitout
              # Build it from the Containerfile and push it to your registry.
              image: registry.example.com/fitout:0.5.2
              args: [repair, -f, /etc/fitout/stacks]
              terminationMessagePolicy: FallbackToLogsOnError
              resources:
                requests: { cpu: 20m, memory: 64Mi }
                limits: { memory: 512Mi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: stacks, mountPath: /etc/fitout/stacks, readOnly: true }
                # For charts. Each run fetches them anew, unless the cache is on a volume that lasts.
                - { name: cache, mountPath: /var/cache/fitout }
                - { name: tmp, mountPath: /tmp }
          volumes:
            - { name: cache, emptyDir: {} }
            - { name: tmp, emptyDir: {} }
            - name: stacks
              configMap: { name: fitout-stacks }
