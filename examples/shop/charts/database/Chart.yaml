apiVersion: v2
name: database
description: One PostgreSQL server with a generated password
version: 0.1.0
