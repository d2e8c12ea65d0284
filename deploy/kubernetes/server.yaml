# The server, with its log on a volume. docs/deploying.md says how to make its certificate and tokens.
apiVersion: v1
kind: Service
metadata:
  name: hone
spec:
  selector: {app: hone-server}
  ports:
    - {name: grpc, port: 7070}
    - {name: https, port: 8443}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hone-server
spec:
  serviceName: hone
  replicas: 1  # A log has one server.
  selector:
    matchLabels: {app: hone-server}
  template:
    metadata:
      labels: {app: hone-server}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # A server does not listen beyond loopback without a token. This one's secret is thrown away.
        - name: first-token
          image: hone:0.2.0
          imagePullPolicy: IfNotPresent
          command:
            - sh
            - -c
            - test -e farm.db.tokens || hone token create unused --role read-only --db farm.db >/dev/null
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: log, mountPath: /var/lib/hone}
      containers:
        - name: server
          image: hone:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --db=farm.db
            - --listen=0.0.0.0:7070
            - --http=0.0.0.0:8443
            - --tls-cert=/etc/hone/server.pem
            - --tls-key=/etc/hone/server.key
          # The kubelet's gRPC probe speaks no TLS.
          readinessProbe:
            tcpSocket: {port: 7070}
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: log, mountPath: /var/lib/hone}
            - {name: tls, mountPath: /etc/hone, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tls, secret: {secretName: hone-server}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: log}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 150Gi}
