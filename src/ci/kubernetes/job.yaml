# Runs `cordon job` in a pod. Needs Kubernetes 1.33 or newer, and nodes that can give a pod a user
# namespace: Linux 6.3 and containerd 2.0, or newer.
apiVersion: batch/v1
kind: Job
metadata:
  name: cordon-ci
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Kubernetes allows procMount: Unmasked only in a pod with a user namespace of its own.
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
      containers:
        - name: ci
          # Yours: cordon, the toolchain, and the sources in /src. Containerfile builds one.
          image: registry.example/ci:latest
          command: [sh, -c, "cp -R /src/. . && exec cordon job ci.json"]
          workingDir: /workspace
          env:
            - {name: HOME, value: /home/ci}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            # The kernel mounts a new /proc only where the existing one is in full view.
            procMount: Unmasked
            # The runtime's defaults forbid new namespaces and mounts. Each step still runs under
            # cordon's own seccomp filter.
            seccompProfile:
              type: Unconfined
            appArmorProfile:
              type: Unconfined
          # A pod's cgroup is read-only from inside, so these are the limits that the kernel holds.
          resources:
            limits: {memory: 4Gi, cpu: "2"}
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: workspace, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
