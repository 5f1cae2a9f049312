# fitout installs Argo CD and one root Application, and Argo CD deploys the apps. See docs/argo-cd.md.
# All that is in this file is fitout's. Keep it out of the repository that Argo CD reads.
apiVersion: fitout/v2
cluster:
  name: demo
  region: us-east-1

vars:
  repository: https://git.example.com/apps.git
  server: https://kubernetes.default.svc

identity: podIdentity

nodeGroups:
  main:
    instanceTypes: [m6i.large]
    scaling: { min: 2, max: 6 }

# What an app needs before it is deployed: a namespace, and an account with its role.
namespaces:
  shop:
    labels: { pod-security.kubernetes.io/enforce: restricted }

serviceAccounts:
  shop/web:
    role: { policyArns: [AmazonS3ReadOnlyAccess] }

charts:
  argo-cd:
    chart: argo-cd
    repository: https://argoproj.github.io/argo-helm
    version: 10.1.1
    namespace: argocd
    createNamespace: true

manifests:
  # Neither project lists a cluster-wide kind, so neither may have one.
  projects:
    namespace: argocd
    dependsOn: [Chart/argo-cd]
    objects:
      - apiVersion: argoproj.io/v1alpha1
        kind: AppProject
        metadata: { name: root }
        spec:
          sourceRepos: ["${{ vars.repository }}"]
          destinations: [{ server: "${{ vars.server }}", namespace: argocd }]
          namespaceResourceWhitelist: [{ group: argoproj.io, kind: Application }]
      - apiVersion: argoproj.io/v1alpha1
        kind: AppProject
        metadata: { name: apps }
        spec:
          sourceRepos: ["${{ vars.repository }}"]
          destinations: [{ server: "${{ vars.server }}", namespace: shop }]
          namespaceResourceBlacklist: [{ group: "", kind: ServiceAccount }]

  # It has no finalizer, so deleting it deletes no app.
  root:
    namespace: argocd
    dependsOn: [Manifests/projects, ServiceAccount/shop/web]
    objects:
      - apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata: { name: root }
        spec:
          project: root
          destination: { server: "${{ vars.server }}", namespace: argocd }
          source:
            repoURL: ${{ vars.repository }}
            targetRevision: main
            path: root # A chart with one Application for each app, in the project `apps`.
            helm:
              # What the apps need to know of the platform.
              valuesObject:
                cluster: ${{ cluster.name }}
                vpcId: ${{ cluster.vpcId }}
                webRole: ${{ IamRole/shop/web.arn }}
          syncPolicy:
            automated: { prune: true, selfHeal: true }
