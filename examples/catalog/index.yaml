packages:
  - {name: cache, latestVersion: v1.0.0+1, scope: Namespaced, shortDescription: A memcached server}
  - {name: guestbook, latestVersion: v1.0.0+1, scope: Namespaced, shortDescription: A web page with a cache of its own}
  - {name: priorities, latestVersion: v1.0.0+1, scope: Cluster, shortDescription: A priority class for web pages}
