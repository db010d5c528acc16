apiVersion: v2
name: davit
description: Davit's controller, which keeps declared Helm releases converged
version: 0.1.0
appVersion: 0.1.0
