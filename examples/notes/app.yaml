apiVersion: davit.dev/v1alpha1
kind: Platform
metadata: {name: default, namespace: davit-system}
spec:
  domain: example.com
  admins: [alice]
  storageRoot: /var/lib/davit
  ingress:
    from: [{namespace: ingress}]
---
apiVersion: davit.dev/v1alpha1
kind: App
metadata: {name: notes, namespace: davit-system}
spec:
  owner: alice
  chart: {path: ./chart}
  env: {GREETING: Hello}
