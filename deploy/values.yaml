# The image that the Dockerfile builds, with its tag or digest. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# For each shard. More than one needs leader election.
replicas: 1
leaderElection: true
# Each name adds a Deployment for the resources with that davit.dev/shard label.
shards: []
# Reconcile this namespace only, with rights in no other.
tenantNamespace: ""
# URL prefixes that charts may be fetched from. Empty allows any.
allowedSources: []
# The folder in the pod that chart.path is relative to. Empty refuses chart.path.
chartRoot: ""

# The entries of an Operator SDK watches.yaml, or the path of one in the pod.
watches: []
watchesFile: ""

rbac:
  # Lets resources in the controller's namespace, and watched kinds, deploy anything.
  clusterAdmin: false
  # What Apps in the controller's namespace need: the role admin in every namespace, namespaces, and cluster roles.
  apps: false
  # Narrower rights for the same purpose.
  extraRules: []

metrics:
  # A Service in front of /metrics. The pods serve it either way.
  service: true
  port: 8080

cache:
  sizeLimit: ""

resources:
  requests: {cpu: 100m, memory: 256Mi}

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
