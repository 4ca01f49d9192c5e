# Set the host and image below, create the secret as docs/self-hosting.md says, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: longarm

resources:
  - gateway.yaml
  - ingress.yaml
  - nats.yaml
  - postgres.yaml

images:
  - name: longarm
    newName: registry.example.com/longarm
    newTag: 0.1.0

configMapGenerator:
  - name: gateway
    literals:
      - LONGARM_DOMAIN=longarm.example.com
      - LONGARM_FIRST_ACCOUNT=owner
      # Narrow this to the addresses of the ingress controller's pods.
      - LONGARM_TRUSTED_PROXIES=10.0.0.0/8
      - LONGARM_METRICS_LISTEN=0.0.0.0:8751
      - LONGARM_LOG_CALLS=true
      - LONGARM_LOG_FORMAT=json

replacements:
  - source: { kind: ConfigMap, name: gateway, fieldPath: data.LONGARM_DOMAIN }
    targets:
      - select: { kind: Ingress }
        fieldPaths: [spec.rules.0.host, spec.tls.0.hosts.0]
