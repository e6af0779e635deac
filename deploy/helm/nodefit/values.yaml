# docs/deployment.md walks through these. No secret goes here: each is named by its Secret.

image:
  repository: nodefit # where you pushed the image that the Dockerfile builds
  tag: "" # by default, the chart's appVersion
  pullSecrets: []

# The address that people open. Empty is for `kubectl port-forward` alone.
url: ""

# A Secret whose keys all become variables: DATABASE_URL, REDIS_URL and NODEFIT_SECRET_KEY, and if you use them
# NODEFIT_OIDC_CLIENT_SECRET and HF_TOKEN.
secretName: nodefit

# Any other variables of docs/settings.md.
env: {}

serviceAccount:
  # The worker's, since only it calls AWS. For IRSA, eks.amazonaws.com/role-arn; Pod Identity needs none.
  annotations: {}

ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecretName: "" # empty where the load balancer has the certificate

web:
  replicas: 2
  resources:
    requests: { cpu: 500m, memory: 1Gi }
    limits: { memory: 4Gi } # reading a cluster's push can take ten times its size

worker:
  resources:
    requests: { cpu: 100m, memory: 512Mi }
    limits: { memory: 2Gi }

# For beat, the migrations and the webhook.
resources:
  requests: { cpu: 50m, memory: 256Mi }
  limits: { memory: 512Mi }

nodeSelector: {}
tolerations: []

# The cluster that this chart is installed on, as Nodefit knows it. The next two need it.
cluster:
  name: ""
  tokenSecretName: nodefit-cluster # its key NODEFIT_TOKEN is a token that may push that cluster

# Keeps the cluster's snapshot fresh, with a role that can only list.
push:
  enabled: false
  schedule: "*/5 * * * *"
  resources:
    requests: { cpu: 100m, memory: 512Mi }
    limits: { memory: 4Gi } # kubectl holds the whole pod list

# Warns at `kubectl apply`. It never refuses.
webhook:
  enabled: false
  replicas: 2
  skippedNamespaces: [kube-system] # and always Nodefit's own
