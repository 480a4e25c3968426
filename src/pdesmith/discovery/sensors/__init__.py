"""Ordinary differential equations from time series, whose errors are seldom white noise alone."""

from pdesmith.discovery.sensors.series import Series
from pdesmith.discovery.sensors.system import SeriesSystem

__all__ = ["Series", "SeriesSystem"]
