# Builders, which may be scaled or evicted at any time. They must have the server's image.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hone-builder
spec:
  replicas: 4
  selector:
    matchLabels: {app: hone-builder}
  template:
    metadata:
      labels: {app: hone-builder}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: builder
          image: hone:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - builder
            - --server=hone:7070
            - --ca=/etc/hone/ca.pem
            - --token-file=/etc/hone/token
          # The limit on CPUs is how many candidates it compiles at once.
          resources:
            limits: {cpu: "8", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: access, mountPath: /etc/hone, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: access, secret: {secretName: hone-builder}}
        - {name: tmp, emptyDir: {}}
