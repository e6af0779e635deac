"""Kubernetes manifests: from text to workloads, and corrections back into the text."""
