{{- /* The worker's is there only for the ServiceMonitor to find. */}}
{{- range $role := ternary (list "web" "worker") (list "web") .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata: {{- include "skillrelay.metadata" (list $ $role) | nindent 2 }}
spec:
  selector: {{- include "skillrelay.selector" (list $ $role) | nindent 4 }}
  ports:
    - {name: http, port: 3000, targetPort: http}
{{- end }}
