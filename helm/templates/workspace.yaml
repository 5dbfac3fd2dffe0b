{{- if not .Values.workspace.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "skillrelay.metadata" (list $ "workspace") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.workspace.accessMode }}]
  {{- with .Values.workspace.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.workspace.size }}}
{{- end }}
