{{- $name := include "skillrelay.name" . }}
{{- $federated := (.Values.teams).federated }}
{{- if and $federated (not .Values.serviceAccountName) }}
{{- fail "teams.federated needs a serviceAccountName of its own, or every pod in the namespace could log in as the bot." }}
{{- end }}
{{- range $role := list "web" "worker" }}
{{- $own := get $.Values $role }}
{{- $most := ternary $own.autoscaling.maxReplicas $own.replicas $own.autoscaling.enabled | int }}
{{- $sockets := and $.Values.slack.socketMode (eq $role "web") }}
{{- if and $sockets (gt $most 10) }}
{{- fail "Slack allows 10 Socket Mode connections. Keep web.replicas and web.autoscaling.maxReplicas to 10." }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "skillrelay.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    {{- if and $sockets (eq $most 10) }}
    # Slack would refuse an eleventh connection.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "skillrelay.selector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skillrelay.selector" (list $ $role) | nindent 8 }}
      annotations:
        # The configuration is read once, so a change to it must replace the pods.
        checksum/config: {{ include "skillrelay.config" $ | sha256sum | quote }}
        {{- with $.Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "skillrelay.pod" $ | nindent 6 }}
      {{- with $.Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      # The 90 seconds that a stop needs, after the 5 of preStop.
      terminationGracePeriodSeconds: 95
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "skillrelay.selector" (list $ $role) | nindent 14 }}
      containers:
        - name: skillrelay
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [serve, --host, 0.0.0.0, --port, "3000", --role, {{ $role }}, --config, /skillrelay/config/skillrelay.yaml]
          ports:
            - {name: http, containerPort: 3000}
          envFrom:
            {{- if include "skillrelay.generatesKey" $ }}
            # The later one wins, so a key in existingSecret takes this one's place.
            - secretRef: {name: {{ $name }}-secret-key}
            {{- end }}
            - secretRef: {name: {{ quote $.Values.existingSecret }}}
          env:
            {{- if $.Values.redis.external }}
            - name: REDIS_URL
              {{- include "skillrelay.fromSecret" (list $ "REDIS_URL") | nindent 14 }}
            {{- else }}
            - name: REDIS_PASSWORD
              {{- include "skillrelay.fromSecret" (list $ "REDIS_PASSWORD") | nindent 14 }}
            - name: REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@{{ $name }}-redis:6379/0
            {{- end }}
            - name: SLACK_APP_TOKEN
              {{- if $.Values.slack.socketMode }}
              {{- include "skillrelay.fromSecret" (list $ "SLACK_APP_TOKEN") | nindent 14 }}
              {{- else }}
              # A token left in the Secret must not switch Socket Mode on without its limits.
              value: ""
              {{- end }}
            {{- if $federated }}
            - {name: TEAMS_FEDERATED_TOKEN_FILE, value: /skillrelay/teams/token}
            # The bot takes only one credential, and the old one may still be in the Secret.
            - {name: TEAMS_APP_SECRET, value: ""}
            - {name: TEAMS_CERTIFICATE, value: ""}
            {{- end }}
            {{- range $variable, $value := $.Values.env }}
            - name: {{ quote $variable }}
              value: {{ quote $value }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          # Not /readyz: restarting a replica does not bring Redis back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if eq $role "web" }}
          # Clicks keep arriving until the ingress learns that this pod is going.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          {{- end }}
          resources: {{ toJson $own.resources }}
          securityContext: {{- include "skillrelay.containerSecurity" $ | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /skillrelay/config, readOnly: true}
            - {name: skills, mountPath: /skillrelay/skills, readOnly: true}
            - {name: workspace, mountPath: /skillrelay/workspace}
            - {name: tmp, mountPath: /tmp}
            {{- if $federated }}
            - {name: teams, mountPath: /skillrelay/teams, readOnly: true}
            {{- end }}
      volumes:
        {{- if $federated }}
        - name: teams
          projected:
            sources:
              - serviceAccountToken:
                  path: token
                  audience: {{ $.Values.teams.audience | default "api://AzureADTokenExchange" | quote }}
        {{- end }}
        - name: config
          configMap: {name: {{ $name }}-config}
        # The kubelet links only the top level of a volume. With the skills' folders at that level,
        # each file resolves inside its skill's folder, as the loader demands.
        - name: skills
          configMap:
            name: {{ $name }}-{{ include "skillrelay.skillsMap" $ }}
            {{- with $.Values.skills }}
            items:
              {{- range $skill, $files := . }}
              {{- range $path, $_ := $files }}
              - key: {{ include "skillrelay.fileKey" (list $skill $path) | quote }}
                path: {{ printf "%s/%s" $skill $path | quote }}
              {{- end }}
              {{- end }}
            {{- end }}
        - name: workspace
          persistentVolumeClaim:
            claimName: {{ $.Values.workspace.existingClaim | default (printf "%s-workspace" $name) | quote }}
        - name: tmp
          emptyDir: {}
{{- end }}
