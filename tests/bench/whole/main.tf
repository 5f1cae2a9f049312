# config/whole.yaml for Terraform. The CSI drivers' objects and the storage classes are generated.

terraform {
  required_providers {
    aws        = { source = "hashicorp/aws" }
    helm       = { source = "hashicorp/helm" }
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "subnets" {
  description = "The cluster's private subnets, one in each zone"
  type        = list(string)
}

variable "charts" {
  description = "Where each chart is, by its name"
  type        = map(object({ repository = string, version = string }))
}

locals {
  cluster        = data.aws_eks_cluster.this
  security_group = local.cluster.vpc_config[0].cluster_security_group_id
  vpc            = local.cluster.vpc_config[0].vpc_id
  tags           = { Environment = "dev" }

  node_policies = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy"]

  # Each role of a pod, and its service account. The CNI's is associated by its add-on.
  accounts = {
    ebs-csi       = ["kube-system", "ebs-csi-controller-sa"]
    efs-csi       = ["kube-system", "efs-csi-controller-sa"]
    karpenter     = ["kube-system", "karpenter"]
    load-balancer = ["kube-system", "aws-load-balancer-controller"]
    web           = ["shop", "web"]
  }

  # Each queue, and the patterns of the rules that fill it.
  queues = {
    karpenter = {
      health      = { source = ["aws.health"], detail-type = ["AWS Health Event"] }
      rebalance   = { source = ["aws.ec2"], detail-type = ["EC2 Instance Rebalance Recommendation"] }
      reservation = { source = ["aws.ec2"], detail-type = ["EC2 Capacity Reservation Instance Interruption Warning"] }
      spot        = { source = ["aws.ec2"], detail-type = ["EC2 Spot Instance Interruption Warning"] }
      state       = { source = ["aws.ec2"], detail-type = ["EC2 Instance State-change Notification"] }
    }
    drift-events = {
      calls = { detail-type = ["AWS API Call via CloudTrail"], detail = { eventSource = ["iam.amazonaws.com"] } }
    }
  }
  rules = merge([
    for queue, patterns in local.queues : { for name, pattern in patterns : name => { queue = queue, pattern = jsonencode(pattern) } }
  ]...)
}

provider "aws" {
  default_tags {
    tags = local.tags
  }
}

data "aws_eks_cluster" "this" {
  name = "demo"
}

data "aws_eks_cluster_auth" "this" {
  name = "demo"
}

provider "kubernetes" {
  host                   = local.cluster.endpoint
  cluster_ca_certificate = base64decode(local.cluster.certificate_authority[0].data)
  token                  = data.aws_eks_cluster_auth.this.token
}

provider "helm" {
  kubernetes = {
    host                   = local.cluster.endpoint
    cluster_ca_certificate = base64decode(local.cluster.certificate_authority[0].data)
    token                  = data.aws_eks_cluster_auth.this.token
  }
}

# Roles

resource "aws_iam_role" "nodes" {
  for_each = toset(["system", "karpenter"])
  name     = "demo-${each.key}-nodes"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "system" {
  for_each   = toset(local.node_policies)
  role       = aws_iam_role.nodes["system"].name
  policy_arn = "arn:aws:iam::aws:policy/${each.key}"
}

resource "aws_iam_role_policy_attachment" "karpenter" {
  for_each   = toset(concat(local.node_policies, ["AmazonSSMManagedInstanceCore"]))
  role       = aws_iam_role.nodes["karpenter"].name
  policy_arn = "arn:aws:iam::aws:policy/${each.key}"
}

resource "aws_eks_access_entry" "karpenter" {
  cluster_name  = local.cluster.name
  principal_arn = aws_iam_role.nodes["karpenter"].arn
  type          = "EC2_LINUX"
}

resource "aws_iam_service_linked_role" "spot" {
  aws_service_name = "spot.amazonaws.com"
}

resource "aws_iam_role" "pods" {
  for_each = toset(concat(keys(local.accounts), ["vpc-cni"]))
  name     = "demo-${each.key}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = ["sts:AssumeRole", "sts:TagSession"]
      Principal = { Service = "pods.eks.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "pods" {
  for_each = {
    ebs-csi = "AmazonEBSCSIDriverPolicyV2"
    efs-csi = "service-role/AmazonEFSCSIDriverPolicy"
    vpc-cni = "AmazonEKS_CNI_Policy"
  }
  role       = aws_iam_role.pods[each.key].name
  policy_arn = "arn:aws:iam::aws:policy/${each.value}"
}

# One statement stands for each controller's long policy, which takes the same calls.
resource "aws_iam_role_policy" "pods" {
  for_each = {
    karpenter     = { Action = "sqs:ReceiveMessage", Resource = aws_sqs_queue.this["karpenter"].arn }
    load-balancer = { Action = "elasticloadbalancing:DescribeLoadBalancers", Resource = "*" }
    web           = { Action = "elasticfilesystem:ClientMount", Resource = aws_efs_file_system.this["shared"].arn }
  }
  name   = each.key
  role   = aws_iam_role.pods[each.key].name
  policy = jsonencode({ Version = "2012-10-17", Statement = [merge(each.value, { Effect = "Allow" })] })
}

resource "aws_eks_pod_identity_association" "this" {
  for_each        = local.accounts
  cluster_name    = local.cluster.name
  namespace       = each.value[0]
  service_account = each.value[1]
  role_arn        = aws_iam_role.pods[each.key].arn
}

# Nodes and add-ons

resource "aws_launch_template" "system" {
  name = "demo-system"

  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      volume_size = 20
      volume_type = "gp3"
      encrypted   = true
    }
  }

  metadata_options {
    http_tokens                 = "required"
    http_put_response_hop_limit = 2
  }

  dynamic "tag_specifications" {
    for_each = ["instance", "volume"]
    content {
      resource_type = tag_specifications.value
      tags          = local.tags
    }
  }
}

resource "aws_eks_node_group" "system" {
  cluster_name    = local.cluster.name
  node_group_name = "system"
  node_role_arn   = aws_iam_role.nodes["system"].arn
  subnet_ids      = var.subnets
  ami_type        = "AL2023_ARM_64_STANDARD"
  capacity_type   = "ON_DEMAND"
  instance_types  = ["m7g.large"]
  version         = local.cluster.version
  depends_on      = [aws_iam_role_policy_attachment.system, aws_eks_addon.before_nodes]

  scaling_config {
    min_size     = 2
    desired_size = 2
    max_size     = 4
  }

  launch_template {
    id      = aws_launch_template.system.id
    version = aws_launch_template.system.latest_version
  }
}

data "aws_eks_addon_version" "default" {
  for_each           = toset(["vpc-cni", "kube-proxy", "coredns"])
  addon_name         = each.key
  kubernetes_version = local.cluster.version
}

resource "aws_eks_addon" "before_nodes" {
  for_each                    = toset(["vpc-cni", "kube-proxy", "eks-pod-identity-agent"])
  cluster_name                = local.cluster.name
  addon_name                  = each.key
  addon_version               = try(data.aws_eks_addon_version.default[each.key].version, null)
  resolve_conflicts_on_create = "OVERWRITE"

  dynamic "pod_identity_association" {
    for_each = each.key == "vpc-cni" ? ["aws-node"] : []
    content {
      service_account = pod_identity_association.value
      role_arn        = aws_iam_role.pods["vpc-cni"].arn
    }
  }
}

resource "aws_eks_addon" "coredns" {
  cluster_name                = local.cluster.name
  addon_name                  = "coredns"
  addon_version               = data.aws_eks_addon_version.default["coredns"].version
  resolve_conflicts_on_create = "OVERWRITE"
  depends_on                  = [aws_eks_node_group.system]
}

# The file system

resource "aws_efs_file_system" "this" {
  for_each       = toset(["shared"])
  creation_token = each.key
  encrypted      = true
}

resource "aws_efs_backup_policy" "shared" {
  file_system_id = aws_efs_file_system.this["shared"].id

  backup_policy {
    status = "ENABLED"
  }
}

resource "aws_security_group" "efs" {
  name   = "demo-efs-shared"
  vpc_id = local.vpc

  ingress {
    protocol        = "tcp"
    from_port       = 2049
    to_port         = 2049
    security_groups = [local.security_group]
  }
}

resource "aws_efs_mount_target" "shared" {
  for_each        = toset(var.subnets)
  file_system_id  = aws_efs_file_system.this["shared"].id
  subnet_id       = each.key
  security_groups = [aws_security_group.efs.id]
}

# Queues and rules

resource "aws_cloudwatch_event_rule" "this" {
  for_each      = local.rules
  name          = "demo-${each.key}"
  event_pattern = each.value.pattern
}

# A policy of its own resource would have the provider wait for the queue's attributes a second time.
resource "aws_sqs_queue" "this" {
  for_each                  = toset(keys(local.queues))
  name                      = "demo-${each.key}"
  message_retention_seconds = 300
  sqs_managed_sse_enabled   = true
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "events.amazonaws.com" }
      Action    = "sqs:SendMessage"
      Resource  = "arn:aws:sqs:us-east-1:${split(":", local.cluster.arn)[4]}:demo-${each.key}"
      Condition = {
        ArnEquals = { "aws:SourceArn" = [for name in keys(local.queues[each.key]) : aws_cloudwatch_event_rule.this[name].arn] }
      }
    }]
  })
}

resource "aws_cloudwatch_event_target" "this" {
  for_each = local.rules
  rule     = aws_cloudwatch_event_rule.this[each.key].name
  arn      = aws_sqs_queue.this[each.value.queue].arn
}

# Charts. The load balancer controller's webhook refuses the others' Services until it is Ready.

resource "helm_release" "load_balancer" {
  name       = "aws-load-balancer-controller"
  chart      = "aws-load-balancer-controller"
  repository = var.charts["aws-load-balancer-controller"].repository
  version    = var.charts["aws-load-balancer-controller"].version
  namespace  = "kube-system"
  values     = [yamlencode({ clusterName = local.cluster.name, region = "us-east-1", vpcId = local.vpc })]
  depends_on = [aws_eks_node_group.system, aws_eks_pod_identity_association.this]
}

resource "helm_release" "karpenter" {
  name       = "karpenter"
  chart      = "karpenter"
  repository = var.charts["karpenter"].repository
  version    = var.charts["karpenter"].version
  namespace  = "kube-system"
  values = [yamlencode({
    settings   = { clusterName = local.cluster.name, interruptionQueue = aws_sqs_queue.this["karpenter"].name }
    controller = { resources = { for kind in ["requests", "limits"] : kind => { cpu = "1", memory = "1Gi" } } }
  })]
  depends_on = [helm_release.load_balancer]
}

resource "helm_release" "node_pools" {
  name      = "node-pools"
  chart     = "${path.module}/node-pools"
  namespace = "kube-system"
  values = [yamlencode({
    class = {
      role                       = aws_iam_role.nodes["karpenter"].name
      amiSelectorTerms           = [{ alias = "al2023@v20261201" }]
      subnetSelectorTerms        = [for id in var.subnets : { id = id }]
      securityGroupSelectorTerms = [{ id = local.security_group }]
      tags                       = local.tags
    }
  })]
  depends_on = [helm_release.karpenter, aws_eks_access_entry.karpenter, aws_iam_service_linked_role.spot]
}

resource "helm_release" "argo_cd" {
  name             = "argo-cd"
  chart            = "argo-cd"
  repository       = var.charts["argo-cd"].repository
  version          = var.charts["argo-cd"].version
  namespace        = "argocd"
  create_namespace = true
  depends_on       = [helm_release.load_balancer]
}

# The apps' part

resource "kubernetes_namespace_v1" "shop" {
  metadata {
    name   = "shop"
    labels = { "pod-security.kubernetes.io/enforce" = "restricted" }
  }
}

resource "kubernetes_service_account_v1" "web" {
  metadata {
    name      = "web"
    namespace = kubernetes_namespace_v1.shop.metadata[0].name
  }
}

resource "kubernetes_config_map_v1" "platform" {
  metadata {
    name      = "platform"
    namespace = helm_release.argo_cd.namespace
  }

  data = { vpcId = local.vpc, webRole = aws_iam_role.pods["web"].arn }
}
