apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers:
        - {name: memcached, image: "memcached:1.6", args: [--port=11211]}
---
apiVersion: v1
kind: Service
metadata: {name: server}
spec:
  selector: {app: cache}
  ports: [{port: 11211}]
