# A cluster's fittings as people write them in Terraform, with things beside them that are no part of a fitout stack.
# `cargo benchmark migration` deletes blocks from this file by their first line, so keep it formatted.

terraform {
  required_providers {
    aws        = { source = "hashicorp/aws" }
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "subnets" {
  description = "The cluster's private subnets, one in each zone"
  type        = list(string)
}

variable "moved_out" {
  description = "Stops declaring the instances that leave a block or a module which stays"
  default     = false
}

locals {
  cluster      = data.aws_eks_cluster.this
  issuer       = trimprefix(local.cluster.identity[0].oidc[0].issuer, "https://")
  iam          = "arn:aws:iam::${split(":", local.cluster.arn)[4]}"
  provider_arn = "${local.iam}:oidc-provider/${local.issuer}"
}

provider "aws" {
  default_tags {
    tags = { Terraform = "yes" }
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

module "platform" {
  source      = "./platform"
  issuer      = local.issuer
  enable_irsa = !var.moved_out
}

# Nodes

resource "aws_iam_role" "node" {
  name = "shop-node"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "node" {
  for_each   = toset(["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy"])
  role       = aws_iam_role.node.name
  policy_arn = "arn:aws:iam::aws:policy/${each.key}"
}

resource "aws_iam_role_policy" "node_logs" {
  name = "logs"
  role = aws_iam_role.node.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "logs:PutLogEvents", Resource = "*" }]
  })
}

resource "aws_security_group" "node" {
  name   = "shop-node"
  vpc_id = local.cluster.vpc_config[0].vpc_id
}

resource "aws_vpc_security_group_ingress_rule" "node_https" {
  security_group_id = aws_security_group.node.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "10.0.0.0/16"
}

resource "aws_launch_template" "main" {
  name                   = "shop-main"
  vpc_security_group_ids = [aws_security_group.node.id, local.cluster.vpc_config[0].cluster_security_group_id]
}

resource "aws_launch_template" "other" {
  for_each = toset(var.moved_out ? ["bastion"] : ["bastion", "extra"])
  name     = "shop-${each.key}"

  metadata_options {
    http_tokens = "required"
  }
}

resource "aws_eks_node_group" "main" {
  cluster_name    = local.cluster.name
  node_group_name = "shop-main"
  node_role_arn   = aws_iam_role.node.arn
  subnet_ids      = var.subnets
  instance_types  = ["m6i.large"]
  depends_on      = [aws_iam_role_policy_attachment.node]

  launch_template {
    id      = aws_launch_template.main.id
    version = aws_launch_template.main.latest_version
  }

  scaling_config {
    min_size     = 2
    desired_size = 2
    max_size     = 4
  }
}

resource "aws_eks_node_group" "extra" {
  cluster_name    = local.cluster.name
  node_group_name = "shop-extra"
  node_role_arn   = aws_iam_role.node.arn
  subnet_ids      = var.subnets
  capacity_type   = "SPOT"
  instance_types  = ["m6i.large", "m6a.large"]
  depends_on      = [aws_iam_role_policy_attachment.node]

  launch_template {
    id      = aws_launch_template.other["extra"].id
    version = aws_launch_template.other["extra"].latest_version
  }

  scaling_config {
    min_size     = 0
    desired_size = 1
    max_size     = 4
  }
}

# Storage

resource "aws_efs_file_system" "shared" {
  count          = 1
  creation_token = "shop-shared"
  encrypted      = true
  tags           = { Name = "shop-shared" }
}

resource "aws_efs_backup_policy" "shared" {
  file_system_id = aws_efs_file_system.shared[0].id

  backup_policy {
    status = "ENABLED"
  }
}

module "nfs" {
  count  = 1
  source = "./nfs"
  vpc_id = local.cluster.vpc_config[0].vpc_id
}

resource "aws_efs_mount_target" "shared" {
  count           = length(var.subnets)
  file_system_id  = aws_efs_file_system.shared[0].id
  subnet_id       = var.subnets[count.index]
  security_groups = [module.nfs[0].id]
}

resource "kubernetes_storage_class" "efs" {
  count               = 1
  storage_provisioner = "efs.csi.aws.com"
  parameters = {
    provisioningMode = "efs-ap"
    fileSystemId     = aws_efs_file_system.shared[0].id
    directoryPerms   = "700"
  }

  metadata {
    name = "efs-sc"
  }
}

# Identities. No account of this cluster has the role "reports".

resource "aws_iam_policy" "efs_csi" {
  count = 1
  name  = "shop-efs-csi"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "elasticfilesystem:DescribeFileSystems", Resource = "*" }]
  })
}

module "efs_csi_role" {
  source       = "./account-role"
  name         = "shop-efs-csi"
  account      = "kube-system:efs-csi-controller-sa"
  provider_arn = local.provider_arn
  policy_arn   = aws_iam_policy.efs_csi[0].arn
  depends_on   = [module.platform]
}

module "app_role" {
  for_each     = toset(var.moved_out ? ["reports"] : ["reports", "web"])
  source       = "./account-role"
  name         = "shop-${each.key}"
  account      = "default:${each.key}"
  provider_arn = local.provider_arn
  policy_arn   = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"
  depends_on   = [module.platform]
}

# What goes on running under Terraform

resource "kubernetes_service_account" "this" {
  for_each = {
    web                   = { namespace = "default", role = "shop-web" }
    efs-csi-controller-sa = { namespace = "kube-system", role = "shop-efs-csi" }
  }

  metadata {
    name        = each.key
    namespace   = each.value.namespace
    annotations = { "eks.amazonaws.com/role-arn" = "${local.iam}:role/${each.value.role}" }
  }
}

resource "kubernetes_secret" "web" {
  data = { password = "the-states-secret" }

  metadata {
    name = "web"
  }
}

resource "kubernetes_deployment" "web" {
  wait_for_rollout = false

  metadata {
    name = "web"
  }

  spec {
    replicas = 3

    selector {
      match_labels = { app = "web" }
    }

    template {
      metadata {
        labels = { app = "web" }
      }

      spec {
        service_account_name = kubernetes_service_account.this["web"].metadata[0].name

        container {
          name  = "web"
          image = "nginx"
        }
      }
    }
  }
}
