"""Calls R through rpy2 in a worker process. It imports nothing of pyrfa, so shares no mistake."""

from r_reference.client import MissingPackage, NoR, RError, RWorker
from r_reference.messages import decode_result, encode_request

__all__ = ["MissingPackage", "NoR", "RError", "RWorker", "decode_result", "encode_request"]
