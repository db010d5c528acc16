# The shop of releases.yaml as one Stack: if a member or a gate fails, every member goes back to where it was.
# catalog and orders do not depend on each other, so they are deployed side by side.
apiVersion: davit.dev/v1alpha1
kind: Stack
metadata: {name: shop, namespace: shop}
spec:
  releases:
    - name: db
      chart: {path: ./charts/database}
    - name: catalog
      chart: {path: ./charts/service}
      dependsOn: [db]
      values:
        page: Rope, shackles and blocks
        migration:
          database: db
          sql: create table if not exists products (name text primary key, price numeric)
    - name: orders
      chart: {path: ./charts/service}
      dependsOn: [db]
      values:
        page: No orders yet
        migration:
          database: db
          sql: create table if not exists orders (id serial primary key, product text)
    - name: storefront
      chart: {path: ./charts/service}
      dependsOn: [catalog, orders]
      values:
        replicas: 2
        page: Welcome to the shop
      gates:
        - name: smoke
          job:
            image: busybox:1.37
            command: [sh, -c, wget -qO- http://storefront | grep shop]
