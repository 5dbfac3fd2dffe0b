apiVersion: v1
kind: ConfigMap
metadata: {{- include "skillrelay.metadata" (list $ "config") | nindent 2 }}
data:
  skillrelay.yaml: {{ include "skillrelay.config" . | toJson }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "skillrelay.metadata" (list $ (include "skillrelay.skillsMap" .)) | nindent 2 }}
immutable: true
{{- with .Values.skills }}
data:
  {{- range $skill, $files := . }}
  {{- range $path, $text := $files }}
  {{ include "skillrelay.fileKey" (list $skill $path) | quote }}: {{ quote $text }}
  {{- end }}
  {{- end }}
{{- end }}
