# A small shop: a database, two services that need it, and a storefront that needs both.
# catalog and orders do not depend on each other, so they are deployed side by side.
apiVersion: davit.dev/v1alpha1
kind: Release
metadata: {name: db, namespace: shop}
spec:
  chart: {path: ./charts/database}
---
apiVersion: davit.dev/v1alpha1
kind: Release
metadata: {name: catalog, namespace: shop}
spec:
  chart: {path: ./charts/service}
  dependsOn: [db]
  values:
    page: Rope, shackles and blocks
    migration:
      database: db
      sql: create table if not exists products (name text primary key, price numeric)
---
apiVersion: davit.dev/v1alpha1
kind: Release
metadata: {name: orders, namespace: shop}
spec:
  chart: {path: ./charts/service}
  dependsOn: [db]
  values:
    page: No orders yet
    migration:
      database: db
      sql: create table if not exists orders (id serial primary key, product text)
---
apiVersion: davit.dev/v1alpha1
kind: Release
metadata: {name: storefront, namespace: shop}
spec:
  chart: {path: ./charts/service}
  dependsOn: [catalog, orders]
  values:
    replicas: 2
    page: Welcome to the shop
