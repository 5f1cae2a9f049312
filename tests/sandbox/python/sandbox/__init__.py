"""A local EKS: an AWS front over moto, and a real Kubernetes control plane with simulated nodes."""
