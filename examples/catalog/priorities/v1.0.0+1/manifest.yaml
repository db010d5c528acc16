apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: web-pages}
value: 1000
