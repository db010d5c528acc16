olaresManifest.version: 0.12.0
olaresManifest.type: app
apiVersion: v3
metadata:
  name: notes
  title: Notes
  description: Serves a folder of notes
  version: 1.0.0
entrances:
  - {name: web, title: Notes, host: notes, port: 80, authLevel: public}
workloadReplicas: {notes: 1}
permission: {appData: true}
envs:
  - {envName: GREETING, type: string, default: Welcome, editable: true, applyOnChange: true}
spec: {runAsUser: true}
