"""The Kubernetes side: the control plane, its webhooks and the simulated nodes."""
