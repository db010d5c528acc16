apiVersion: web.example.com/v1alpha1
kind: Site
metadata: {name: home, namespace: sites}
spec:
  page: Ahoy
