# The AWS side of config/standard.yaml, and of the benchmark's larger stack. The Kubernetes side is generated.

terraform {
  required_providers {
    aws        = { source = "hashicorp/aws" }
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "scale" {
  description = "How many times the standard stack's node groups, file systems and service accounts"
  type        = number
}

variable "subnets" {
  description = "The cluster's private subnets, one in each zone"
  type        = list(string)
}

locals {
  cluster = data.aws_eks_cluster.this
  issuer  = trimprefix(local.cluster.identity[0].oidc[0].issuer, "https://")
  tags    = { Tenant = "acme", Project = "shop", Environment = "dev" }
  copies  = range(1, var.scale)

  main  = { spot = false, types = ["m6i.large"], min = 2, desired = 3, max = 6 }
  extra = { spot = true, types = ["m6i.large", "m6a.large"], min = 0, desired = 1, max = 25 }
  node_groups = merge(
    { main = local.main, extra = local.extra },
    { for n in local.copies : "main-${n}" => merge(local.main, { min = 1, desired = 1 }) },
    { for n in local.copies : "extra-${n}" => local.extra },
  )

  file_systems = toset(concat(["shared"], [for n in local.copies : "shared-${n}"]))

  # Each service account, and its role's policy.
  accounts = merge(
    {
      "kube-system:ebs-csi-controller-sa" = "AmazonEBSCSIDriverPolicyV2"
      "kube-system:efs-csi-controller-sa" = "service-role/AmazonEFSCSIDriverPolicy"
    },
    { for n in local.copies : "default:web-${n}" => "AmazonS3ReadOnlyAccess" },
    { for n in local.copies : "default:worker-${n}" => "AmazonS3ReadOnlyAccess" },
  )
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

resource "aws_iam_role" "nodes" {
  name = "demo-nodes"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "nodes" {
  for_each   = toset(["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy"])
  role       = aws_iam_role.nodes.name
  policy_arn = "arn:aws:iam::aws:policy/${each.key}"
}

resource "aws_launch_template" "this" {
  for_each = local.node_groups
  name     = "demo-${each.key}"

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

resource "aws_eks_node_group" "this" {
  for_each        = local.node_groups
  cluster_name    = local.cluster.name
  node_group_name = each.key
  node_role_arn   = aws_iam_role.nodes.arn
  subnet_ids      = var.subnets
  capacity_type   = each.value.spot ? "SPOT" : "ON_DEMAND"
  instance_types  = each.value.types
  labels          = each.value.spot ? { workload = "batch" } : {}
  depends_on      = [aws_iam_role_policy_attachment.nodes]

  scaling_config {
    min_size     = each.value.min
    desired_size = each.value.desired
    max_size     = each.value.max
  }

  launch_template {
    id      = aws_launch_template.this[each.key].id
    version = aws_launch_template.this[each.key].latest_version
  }

  dynamic "taint" {
    for_each = each.value.spot ? ["batch"] : []
    content {
      key    = taint.value
      value  = "true"
      effect = "NO_SCHEDULE"
    }
  }
}

resource "aws_efs_file_system" "this" {
  for_each       = local.file_systems
  creation_token = each.key
  encrypted      = true

  lifecycle_policy {
    transition_to_ia = "AFTER_30_DAYS"
  }
}

resource "aws_efs_backup_policy" "this" {
  for_each       = local.file_systems
  file_system_id = aws_efs_file_system.this[each.key].id

  backup_policy {
    status = "ENABLED"
  }
}

resource "aws_security_group" "efs" {
  for_each = local.file_systems
  name     = "demo-efs-${each.key}"
  vpc_id   = local.cluster.vpc_config[0].vpc_id

  ingress {
    protocol        = "tcp"
    from_port       = 2049
    to_port         = 2049
    security_groups = [local.cluster.vpc_config[0].cluster_security_group_id]
  }
}

resource "aws_efs_mount_target" "this" {
  for_each        = { for pair in setproduct(local.file_systems, var.subnets) : join("/", pair) => pair }
  file_system_id  = aws_efs_file_system.this[each.value[0]].id
  subnet_id       = each.value[1]
  security_groups = [aws_security_group.efs[each.value[0]].id]
}

resource "aws_iam_openid_connect_provider" "this" {
  url            = "https://${local.issuer}"
  client_id_list = ["sts.amazonaws.com"]
}

resource "aws_iam_role" "account" {
  for_each = local.accounts
  name     = "demo-${replace(each.key, ":", "-")}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRoleWithWebIdentity"
      Principal = { Federated = aws_iam_openid_connect_provider.this.arn }
      Condition = {
        StringEquals = {
          "${local.issuer}:aud" = "sts.amazonaws.com"
          "${local.issuer}:sub" = "system:serviceaccount:${each.key}"
        }
      }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "account" {
  for_each   = local.accounts
  role       = aws_iam_role.account[each.key].name
  policy_arn = "arn:aws:iam::aws:policy/${each.value}"
}
