extends: _base.yaml
cluster: { name: production, region: eu-west-1 }
tags: { Environment: production }

nodeGroups:
  main:
    scaling: { min: 3, max: 20 }
