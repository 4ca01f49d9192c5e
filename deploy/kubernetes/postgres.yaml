# One server on one volume. For a managed database, drop this file and change LONGARM_DATABASE_URL in gateway.yaml.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: { app: postgres }
  template:
    metadata:
      labels: { app: postgres }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: postgres
          image: postgres:18
          # Statements and their errors can quote users' text, so they stay out of the log.
          args: [postgres, -c, log_min_messages=log, -c, log_min_error_statement=panic, -c, jit=off]
          env:
            - { name: POSTGRES_USER, value: longarm }
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: longarm, key: postgres-password }
          volumeMounts:
            - { name: data, mountPath: /var/lib/postgresql }
          readinessProbe:
            exec: { command: [pg_isready, --host=127.0.0.1, --username=longarm] }
            periodSeconds: 3
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector: { app: postgres }
  ports:
    - { name: postgres, port: 5432 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
spec:
  podSelector:
    matchLabels: { app: postgres }
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: gateway }
      ports:
        - port: 5432
