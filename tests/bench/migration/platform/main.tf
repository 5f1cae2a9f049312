# Stands for a registry's module, which is never edited: part of it stays, and an input switches the rest off.

variable "issuer" {}
variable "enable_irsa" {}

resource "aws_iam_role" "cluster" {
  name = "shop-cluster"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "eks.amazonaws.com" } }]
  })
}

resource "aws_iam_openid_connect_provider" "this" {
  count          = var.enable_irsa ? 1 : 0
  url            = "https://${var.issuer}"
  client_id_list = ["sts.amazonaws.com"]
}
