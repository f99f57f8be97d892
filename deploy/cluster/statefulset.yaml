apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: wherefore
spec:
  # Without the setting `journal`, a second pod would have a history of its own.
  replicas: 1
  # Otherwise a pod that bad settings keep from starting would not be replaced when they are corrected.
  podManagementPolicy: Parallel
  serviceName: wherefore
  selector:
    matchLabels: {app.kubernetes.io/name: wherefore}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wherefore}
    spec:
      serviceAccountName: wherefore
      # The Service's variables would start with WHEREFORE_, like the program's own.
      enableServiceLinks: false
      # The pause container is then process 1, and reaps what a killed git leaves behind.
      shareProcessNamespace: true
      securityContext:
        # There is no runAsUser: the image has a uid, and works with any that the cluster assigns.
        runAsNonRoot: true
        # Makes the volume writable. Remove it where the cluster assigns one, as OpenShift does.
        fsGroup: 65532
        # Otherwise each start would open the whole history to that group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: wherefore
        image: wherefore
        args: [daemon, --settings, /etc/wherefore/settings/settings.toml]
        ports:
        - {name: https, containerPort: 8443}
        - {name: metrics, containerPort: 9464}
        # Not /readyz: it fails when any one target is unreadable, and that is when people need the history.
        startupProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 120
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        # There is no limit, since memory grows with the cluster, and a renderer may take 2 GiB.
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: state, mountPath: /var/lib/wherefore}
        - {name: tmp, mountPath: /tmp}
        - {name: settings, mountPath: /etc/wherefore/settings, readOnly: true}
        # With a subPath, a renewed certificate would not show.
        - {name: tls, mountPath: /etc/wherefore/tls, readOnly: true}
      volumes:
      # What sops decrypts is written only to memory.
      - name: tmp
        emptyDir: {medium: Memory, sizeLimit: 1Gi}
      - name: settings
        configMap: {name: wherefore}
      - name: tls
        secret: {secretName: wherefore-tls, defaultMode: 0440}
  volumeClaimTemplates:
  - metadata:
      name: state
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 10Gi}
