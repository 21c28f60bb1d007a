# kubectl apply -k deploy, once the secret "emend" exists: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes/worker.yaml
  - kubernetes/keda.yaml # needs KEDA; without it, remove this line and use kubectl scale

images:
  - {name: emend, newName: registry.example.com/emend, newTag: v0.1.0}

# A changed file changes the map's name, and so rolls the workers.
configMapGenerator:
  - {name: emend-config, files: [emend.yaml]}
  - {name: emend-tasks, files: [tasks/triage.yaml]}
