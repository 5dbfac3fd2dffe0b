{{- if .Values.ingress.enabled }}
{{- $paths := list "/slack" "/api" "/mcp" "/hooks" "/oauth" "/runs" "/static" }}
{{- if .Values.slack.socketMode }}
{{- if not .Values.config.hooks }}
{{- fail "Socket Mode has no ingress, except for config.hooks. Set ingress.enabled or slack.socketMode to false." }}
{{- end }}
{{- $paths = list "/hooks" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "skillrelay.metadata" (list $ "web") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $.Values.ingress.host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ required "An ingress needs a host name. Set ingress.host." .Values.ingress.host | quote }}
      http:
        # Not "/": /metrics and the probes ask for no credentials.
        paths:
          {{- range $paths }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service: {name: {{ include "skillrelay.name" $ }}-web, port: {name: http}}
          {{- end }}
{{- end }}
