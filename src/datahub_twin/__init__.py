"""Chaos engineering for data platforms. The public Python API is `datahub_twin.api`."""

__version__ = "0.2.0"
