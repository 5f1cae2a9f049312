# A module that leaves Terraform whole.

variable "vpc_id" {}

resource "aws_security_group" "this" {
  name   = "shop-nfs"
  vpc_id = var.vpc_id
}

resource "aws_security_group_rule" "this" {
  count             = 2
  security_group_id = aws_security_group.this.id
  type              = ["ingress", "egress"][count.index]
  protocol          = "tcp"
  from_port         = 2049
  to_port           = 2049
  cidr_blocks       = ["10.0.0.0/16"]
}

output "id" {
  value = aws_security_group.this.id
}
