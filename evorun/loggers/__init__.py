"""Copies of a run's metrics in other tools."""

from evorun.loggers.base import Logger, Tracked

__all__ = ["Logger", "Tracked"]
