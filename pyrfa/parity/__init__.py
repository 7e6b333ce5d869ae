"""Checking an analysis against R, and moving one over from R."""

from pyrfa.parity.comparing import assert_parity, compare
from pyrfa.parity.migration import from_r, migrate
from pyrfa.parity.report import Report

__all__ = ["Report", "assert_parity", "compare", "from_r", "migrate"]
