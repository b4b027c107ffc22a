"""Turning kernels into machine code, and keeping it on disk."""
