# An agent on each node that is labelled hone/device=cpu. Pods do not share the timing lock, so taint those nodes
# with hone/device=cpu:NoSchedule, which keeps builders and all other work off them.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hone-agent
spec:
  selector:
    matchLabels: {app: hone-agent}
  template:
    metadata:
      labels: {app: hone-agent}
    spec:
      nodeSelector: {hone/device: cpu}
      tolerations:
        - {key: hone/device, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: hone-agent:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - --name=$(NODE)
            - --server=hone:7070
            - --ca=/etc/hone/ca.pem
            - --token-file=/etc/hone/token
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          # No limit on CPUs: a quota would throttle the timings.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: access, mountPath: /etc/hone, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: access, secret: {secretName: hone-agent}}
        - {name: tmp, emptyDir: {}}
