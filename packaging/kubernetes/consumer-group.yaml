# A job without state in three processes, which share its partitions: see docs/consumer-groups.md.
#
#   kubectl create secret generic orders --from-file=DB_PASSWORD
#   kubectl apply --filename consumer-group.yaml
#   kubectl scale deployment orders --replicas 6
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders
data:
  job.conf: |
    env {
      job.mode = STREAMING
      share_partitions = true
      checkpoint.interval = 5000
      checkpoint.timeout = 60000
    }
    source {
      Kafka {
        bootstrap.servers = "kafka:9092"
        topic = orders
        consumer.group = orders-to-shop
        start_mode = earliest
        schema { fields { id = bigint, total = "decimal(12, 2)" } }
      }
    }
    sink {
      Jdbc {
        url = "jdbc:postgresql://postgres:5432/shop"
        user = etl
        password = ${DB_PASSWORD}
        generate_sink_sql = true
        table = orders
        is_exactly_once = true
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 3  # Those beyond the number of partitions only stand by.
  selector:
    matchLabels:
      app.kubernetes.io/name: etl-engine
      app.kubernetes.io/instance: orders
  template:
    metadata:
      labels:
        app.kubernetes.io/name: etl-engine
        app.kubernetes.io/instance: orders
    spec:
      terminationGracePeriodSeconds: 75  # More than checkpoint.timeout, so that the last commit has its time.
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: etl-engine
          image: registry.example/etl-engine  # Build it from the Dockerfile, and push it to your own registry.
          args: [--config, /etc/etl-engine/job.conf, --secrets, /etc/etl-engine-secrets, --http, "0.0.0.0:9464"]
          ports:
            - name: http
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: "1"
              memory: 256Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: job
              mountPath: /etc/etl-engine
              readOnly: true
            - name: secrets
              mountPath: /etc/etl-engine-secrets
              readOnly: true
            - name: scratch  # Only a join with a reference uses it.
              mountPath: /tmp
      volumes:
        - name: job
          configMap:
            name: orders
        - name: secrets
          secret:
            secretName: orders
        - name: scratch
          emptyDir: {}
