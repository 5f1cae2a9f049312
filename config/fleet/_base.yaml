# What the clusters share. `fitout plan -f config/fleet` skips this file, because its name starts with `_`.
apiVersion: fitout/v1

tags: { Project: shop }

nodeGroups:
  main:
    instanceTypes: [m6i.large]
    scaling: { min: 2, max: 4 }

addons:
  coredns: { version: default }
