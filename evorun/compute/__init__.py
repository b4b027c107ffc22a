"""Devices, threads, processes and Ray."""
