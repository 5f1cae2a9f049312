apiVersion: v2
name: node-pools
description: Carries Karpenter's objects for Terraform, whose kubernetes_manifest cannot plan before their CRDs exist
version: 1.0.0
