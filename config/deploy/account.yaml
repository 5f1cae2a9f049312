# What deployment.yaml and cronjob.yaml share. Apply this, one of those two, and the stack file:
#
#   kubectl -n fitout create configmap fitout-stacks --from-file=fitout.yaml
#
# fitout signs its own EKS token, so its Kubernetes rights are those of the IAM role's access
# entry (see rbac.yaml). Nothing is bound to this service account.
apiVersion: v1
kind: Namespace
metadata:
  name: fitout
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fitout
  namespace: fitout
  annotations:
    # Your role, with the policy that `fitout iam-policy` prints.
    # Under Pod Identity, drop this and create an association instead. To assume a
    # cluster.roleArn, that role then needs sts:TagSession as well as sts:AssumeRole.
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/fitout
automountServiceAccountToken: false
