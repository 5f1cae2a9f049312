# fitout's Kubernetes rights. Name one group in the IAM role's access entry:
#   fitout:readers   plan, status, doctor, output, history
#   fitout:writers   everything else
#
#   aws eks create-access-entry --cluster-name CLUSTER --principal-arn ROLE --kubernetes-groups fitout:writers
#
# A writer installs privileged pods and RBAC rules, so it can make itself a cluster administrator.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fitout-read
rules:
  - apiGroups: [""]
    resources: [namespaces, persistentvolumes, serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [get, list, watch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotclasses]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, storageclasses]
    verbs: [get, list, watch]
  # Health, drains, and what still uses a driver or a file system.
  - apiGroups: [""]
    resources: [events, nodes, persistentvolumeclaims, pods]
    verbs: [get, list, watch]
  # How many replicas a drained workload wants, and which nodes Karpenter may add for it.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fitout-read
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fitout-read }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "fitout:readers" }
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "fitout:writers" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fitout-write
rules:
  - apiGroups: [""]
    resources: [namespaces, persistentvolumes, serviceaccounts]
    verbs: [create, update, patch, delete]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [create, update, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, update, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [create, update, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [create, update, patch, delete]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotclasses]
    verbs: [create, update, patch, delete]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, storageclasses]
    verbs: [create, update, patch, delete]
  # The drivers get rights that fitout itself lacks.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, roles]
    verbs: [bind, escalate]
  # Cordon and drain.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fitout-write
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fitout-write }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "fitout:writers" }
---
# Each stack's record, history and lock.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fitout-read
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fitout-read
  namespace: kube-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: fitout-read }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "fitout:readers" }
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "fitout:writers" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fitout-write
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, update, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fitout-write
  namespace: kube-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: fitout-write }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "fitout:writers" }
---
# Before it deletes a namespace, fitout lists every kind in it to see that it holds nothing of
# yours. That includes Secrets, so this role is left unbound. Bind it in that namespace when needed:
#   kubectl -n NAMESPACE create rolebinding fitout-inspect --clusterrole fitout-inspect-namespace --group fitout:writers
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fitout-inspect-namespace
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
