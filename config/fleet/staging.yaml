extends: _base.yaml
cluster: { name: staging, region: us-east-1 }
tags: { Environment: staging }

# Maps merge with the base's, and lists replace them.
nodeGroups:
  main:
    capacityType: spot
    instanceTypes: [m6i.large, m6a.large]

# Staging takes upgrades by itself.
unattended:
  allow: [nodeRoll, upgrade]
