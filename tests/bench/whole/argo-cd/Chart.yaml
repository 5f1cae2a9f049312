apiVersion: v2
name: argo-cd
description: Stands for Argo CD's chart in the benchmark
version: 10.1.1
