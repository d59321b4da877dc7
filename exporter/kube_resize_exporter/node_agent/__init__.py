"""Publishes what the kubelet's podresources API tells of pinned CPUs and memory."""
