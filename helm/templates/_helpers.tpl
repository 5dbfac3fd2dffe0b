{{/* Short enough for "-redis" within the 52 characters that a StatefulSet's name may have. */}}
{{- define "skillrelay.name" -}}
{{- $name := ternary .Release.Name (printf "%s-skillrelay" .Release.Name) (contains "skillrelay" .Release.Name) -}}
{{- if or (gt (len $name) 46) (not (regexMatch "^[a-z][a-z0-9-]*$" $name)) -}}
skillrelay-{{ sha256sum .Release.Name | trunc 10 }}
{{- else -}}
{{ $name }}
{{- end -}}
{{- end }}

{{- define "skillrelay.labels" -}}
app.kubernetes.io/name: skillrelay
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "skillrelay.selector" -}}
{{ include "skillrelay.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "skillrelay.metadata" -}}
name: {{ include "skillrelay.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "skillrelay.selector" . | nindent 2 }}
{{- end }}

{{/* Takes (list $ key). By name, so that a missing key stops the pod with a message. */}}
{{- define "skillrelay.fromSecret" -}}
valueFrom:
  secretKeyRef: {name: {{ (first .).Values.existingSecret | quote }}, key: {{ last . }}}
{{- end }}

{{- define "skillrelay.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "skillrelay.containerSecurity" -}}
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
{{- end }}

{{/* Its paths are relative to the file, and match the mounts in deployments.yaml. */}}
{{- define "skillrelay.config" -}}
{{- $paths := dict "workspace" "../workspace" "skills" (prepend (.Values.config.skills | default list) "../skills") -}}
{{ toYaml (merge $paths .Values.config) }}
{{- end }}

{{/* Takes (list skill path). A ConfigMap's key cannot hold a slash. */}}
{{- define "skillrelay.fileKey" -}}
{{ first . }}.{{ sha256sum (last .) | trunc 16 }}
{{- end }}

{{/* Named by content: a running pod must not get new skills while it still has the old policies. */}}
{{- define "skillrelay.skillsMap" -}}
skills-{{ toJson .Values.skills | sha256sum | trunc 10 }}
{{- end }}

{{/* Also when the value is absent, as it is in an upgrade with --reuse-values. */}}
{{- define "skillrelay.generatesKey" -}}
{{ if ne (toString .Values.generateSecretKey) "false" }}true{{ end }}
{{- end }}
