"""Writes the generated parts of the Helm chart, then the plain manifests from the chart."""
