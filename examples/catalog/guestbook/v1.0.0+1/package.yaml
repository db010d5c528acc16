name: guestbook
shortDescription: A web page with a cache of its own
scope: Namespaced
dependencies:
  - {name: priorities, version: 1.x.x}
components:
  - name: cache
    values: {megabytes: {value: "32"}}
manifests:
  - url: manifest.yaml
valueDefinitions:
  greeting:
    type: text
    metadata: {label: Greeting, description: What the page says.}
    constraints: {required: true}
    targets:
      - resource: {apiGroup: v1, kind: ConfigMap, name: page}
        patch: {op: add, path: /data/index.html}
  replicas:
    type: number
    defaultValue: "1"
    constraints: {min: 1, max: 5}
    targets:
      - resource: {apiGroup: apps/v1, kind: Deployment, name: web}
        patch: {op: add, path: /spec/replicas}
        valueTemplate: "{{ . }}"
transformations:
  - source: {path: "{ $.metadata.name }"}
    targets:
      - resource: {apiGroup: v1, kind: ConfigMap, name: page}
        patch: {op: add, path: /data/cache}
        valueTemplate: '"{{ . }}-cache-server:11211"'
entrypoints:
  - {name: web, serviceName: web, port: 80, localPort: 8080}
