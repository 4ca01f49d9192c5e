# NATS stores nothing, so one server is enough: while it restarts, tasks are late and none is lost.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nats
spec:
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: nats }
  template:
    metadata:
      labels: { app: nats }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: nats
          image: nats:2-alpine
          args: [nats-server, --user, longarm, --pass, $(NATS_PASSWORD), --http_port, "8222"]
          env:
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: { name: longarm, key: nats-password }
          readinessProbe:
            httpGet: { path: /healthz, port: 8222 }
            periodSeconds: 2
          resources:
            requests: { cpu: 50m, memory: 32Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  selector: { app: nats }
  ports:
    - { name: nats, port: 4222 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels: { app: nats }
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: gateway }
      ports:
        - port: 4222
