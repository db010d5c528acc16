name: priorities
shortDescription: A priority class for web pages
defaultNamespace: default
manifests:
  - url: manifest.yaml
