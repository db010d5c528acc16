image: busybox:1.37
replicas: 1
page: Hello
podAnnotations: {}

# Runs before each install and upgrade, if `sql` is set. `database` names a release of the database chart.
migration:
  image: postgres:17-alpine
  database: ""
  sql: ""
