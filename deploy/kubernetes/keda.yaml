# Workers follow the calls that are being answered, and not the backlog. A 429
# storm, an outage or a pause lets the backlog grow while more workers would
# only wait, and in each of them this number falls.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: emend
spec:
  scaleTargetRef: {name: emend}
  minReplicaCount: 1 # the metric comes from the workers
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          policies: [{type: Pods, value: 2, periodSeconds: 60}]
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{type: Pods, value: 1, periodSeconds: 120}]
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Seconds of answered calls per second: the slots in useful work.
        query: sum(rate(emend_call_duration_seconds_sum[3m]))
        threshold: "48"
