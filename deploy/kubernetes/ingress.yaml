# The host comes from kustomization.yaml. The controller must pass WebSockets, leave responses unbuffered,
# accept bodies of 8 MB and wait at least 60 seconds for an answer.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: gateway
  annotations:
    cert-manager.io/cluster-issuer: letsencrypt
spec:
  tls:
    - hosts: [host]
      secretName: gateway-tls
  rules:
    - host: host
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: gateway
                port: { name: http }
