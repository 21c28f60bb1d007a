apiVersion: apps/v1
kind: Deployment
metadata:
  name: emend
spec:
  # There is no count of replicas, which each apply would reset.
  selector:
    matchLabels: {app.kubernetes.io/name: emend}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: emend}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      terminationGracePeriodSeconds: 330
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: emend}
      containers:
        - name: worker
          image: emend
          envFrom:
            - secretRef: {name: emend}
          env:
            - {name: GOMEMLIMIT, value: 900MiB}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # This asks nothing of NATS or the provider: a restart cures neither, and wastes the calls in flight.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/emend/emend.yaml, subPath: emend.yaml, readOnly: true}
            - {name: tasks, mountPath: /etc/emend/tasks, readOnly: true}
      volumes:
        - {name: config, configMap: {name: emend-config}}
        - {name: tasks, configMap: {name: emend-tasks}}
---
apiVersion: v1
kind: Service
metadata:
  name: emend
  labels: {app.kubernetes.io/name: emend}
spec:
  selector: {app.kubernetes.io/name: emend}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: emend
spec:
  # A minimum to keep would block every node drain while there is one worker.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: emend}
