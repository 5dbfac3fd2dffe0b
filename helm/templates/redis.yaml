{{- if not .Values.redis.external }}
{{- if ne (toString (.Values.config.redis_replicas | default 0)) "0" }}
{{- fail "The chart's own Redis has no replica, so with config.redis_replicas no click would ever be confirmed. Remove that key, or set redis.external to true and put a replicated Redis's REDIS_URL in the Secret." }}
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "skillrelay.metadata" (list $ "redis") | nindent 2 }}
spec:
  selector: {{- include "skillrelay.selector" (list $ "redis") | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "skillrelay.metadata" (list $ "redis") | nindent 2 }}
spec:
  # Never more: each would be a separate server with data of its own.
  replicas: 1
  serviceName: {{ include "skillrelay.name" . }}-redis
  selector:
    matchLabels: {{- include "skillrelay.selector" (list $ "redis") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skillrelay.selector" (list $ "redis") | nindent 8 }}
    spec:
      {{- include "skillrelay.pod" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          # An empty password would leave Redis open, and other characters would break REDIS_URL.
          command:
            - sh
            - -c
            - |
              case "$REDISCLI_AUTH" in ""|*[!A-Za-z0-9._~-]*)
                echo "REDIS_PASSWORD must be letters, digits or . _ ~ - with no newline. Make one with: openssl rand -hex 32" >&2
                exit 1
              esac
              exec redis-server --requirepass "$REDISCLI_AUTH" "$@"
            - sh
          args: [--appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --maxmemory, {{ .Values.redis.maxmemory }}, --save, ""]
          workingDir: /data
          env:
            - name: REDISCLI_AUTH
              {{- include "skillrelay.fromSecret" (list $ "REDIS_PASSWORD") | nindent 14 }}
          ports:
            - {name: redis, containerPort: 6379}
          # No liveness probe: it would kill a Redis that is loading a long log.
          readinessProbe:
            exec: {command: [sh, -c, "redis-cli ping | grep -q PONG"]}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson .Values.redis.resources }}
          securityContext: {{- include "skillrelay.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.redis.size }}}
{{- end }}
