name: cache
shortDescription: A memcached server
scope: Namespaced
manifests:
  - url: manifest.yaml
valueDefinitions:
  megabytes:
    type: number
    defaultValue: "64"
    constraints: {min: 16}
    targets:
      - resource: {apiGroup: apps/v1, kind: Deployment, name: server}
        patch: {op: add, path: /spec/template/spec/containers/0/args/-}
        valueTemplate: '"--memory-limit={{ . }}"'
