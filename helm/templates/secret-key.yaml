{{- if include "skillrelay.generatesKey" . }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (printf "%s-secret-key" (include "skillrelay.name" .)) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "skillrelay.metadata" (list $ "secret-key") | nindent 2 }}
  annotations:
    # Redis's volume outlives the release, and only this key opens the sign-ins on it.
    helm.sh/resource-policy: keep
data:
  SKILLRELAY_SECRET_KEY: {{ dig "data" "SKILLRELAY_SECRET_KEY" (randAlphaNum 64 | b64enc) $kept | quote }}
{{- end }}
