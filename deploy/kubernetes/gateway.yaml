apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: gateway }
  template:
    metadata:
      labels: { app: gateway }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8751"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: gateway }
      containers:
        - name: gateway
          image: longarm
          ports:
            - { name: http, containerPort: 8750 }
            - { name: metrics, containerPort: 8751 }
          envFrom:
            - configMapRef: { name: gateway }
          env:
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: longarm, key: postgres-password }
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: { name: longarm, key: nats-password }
            - name: LONGARM_PUBLIC_URL
              value: https://$(LONGARM_DOMAIN)
            - name: LONGARM_DATABASE_URL
              value: postgres://longarm:$(POSTGRES_PASSWORD)@postgres/longarm
            - name: LONGARM_NATS_URL
              value: nats://longarm:$(NATS_PASSWORD)@nats:4222
          # Migrations run before the gateway answers, and can take a while.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            # The ingress needs a moment to stop sending calls here.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: { app: gateway }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: gateway }
