# An IRSA role with one managed policy.

variable "name" {}
variable "account" {}
variable "provider_arn" {}
variable "policy_arn" {}

locals {
  issuer = split("oidc-provider/", var.provider_arn)[1]
}

resource "aws_iam_role" "this" {
  name = var.name
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRoleWithWebIdentity"
      Principal = { Federated = var.provider_arn }
      Condition = {
        StringEquals = { "${local.issuer}:sub" = "system:serviceaccount:${var.account}" }
      }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "this" {
  count      = 1
  role       = aws_iam_role.this.name
  policy_arn = var.policy_arn
}
