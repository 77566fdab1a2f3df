# Workers that scale the topic raw into the topic scaled, by the active snapshot of the topic scalers.
# Set the image and the brokers, publish a snapshot with --activate, and run kubectl apply -f.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-scale
spec:
  replicas: 2  # Up to one for each partition of the source.
  selector:
    matchLabels:
      app.kubernetes.io/name: stream-scale
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stream-scale
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9100"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      containers:
        - name: worker
          image: stream-scale:latest
          imagePullPolicy: IfNotPresent
          args:
            - transform
            - kafka://kafka:9092/raw
            - kafka://kafka:9092/scaled
            - --snapshot=scalers
            - --follow
          env:
            - name: STREAM_SCALE_METRICS
              value: 0.0.0.0:9100
            - name: STREAM_SCALE_LOG_FORMAT
              value: json
          envFrom:
            # Client properties, such as STREAM_SCALE_KAFKA_SASL_PASSWORD.
            - secretRef:
                name: stream-scale
                optional: true
          ports:
            - name: metrics
              containerPort: 9100
          # A Kafka outage fails only the readiness probe, so it restarts nothing.
          startupProbe:
            httpGet: {path: /live, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /live, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
