apiVersion: v2
name: service
description: A web server with one page, and an optional database migration
version: 0.1.0
