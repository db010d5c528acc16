latestVersion: v1.0.0+1
versions:
  - version: v1.0.0+1
