# docs/helm.md explains these.

image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: the name of a Secret whose keys become every replica's environment.
existingSecret: ""
# Makes a SKILLRELAY_SECRET_KEY once, for when that Secret has none.
generateSecretKey: true
# Variables that are not secret, as NAME: value.
env: {}

# The content of skillrelay.yaml, without `workspace` and `data`.
config: {}
# Each skill's folder name, then each file's path in that folder, then its text.
skills: {}

slack:
  # Uses the Secret's SLACK_APP_TOKEN. It allows an ingress only for webhooks, and at most 10 web replicas.
  socketMode: false

teams:
  # Logs in with a token of serviceAccountName's, in place of a secret or a certificate.
  federated: false
  audience: api://AzureADTokenExchange

web:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, cpuPercent: 70}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}

worker:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, cpuPercent: 70}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}

# For the web and worker pods.
serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []

# Where the file tools write. Every replica mounts it.
workspace:
  existingClaim: ""
  storageClass: ""
  size: 1Gi
  # ReadWriteOnce does on a single node.
  accessMode: ReadWriteMany

redis:
  # false runs one Redis, with the Secret's REDIS_PASSWORD. true uses the Secret's REDIS_URL, which
  # may be redis+sentinel://. If that Redis has replicas, set config.redis_replicas to their number.
  external: false
  image: redis:7.4-alpine
  storageClass: ""
  size: 4Gi
  # About half of the memory limit, since rewriting its log can double what Redis uses.
  maxmemory: 480mb
  resources:
    requests: {cpu: 100m, memory: 1Gi}
    limits: {memory: 1Gi}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
