"""ONNX Runtime sessions. No other module imports it, so that it never starts with telemetry on."""

import os
from typing import Any, TypeAlias

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# The variable counts only before the first import, which may have been the caller's.
onnxruntime.disable_telemetry_events()

Session: TypeAlias = Any


def start_session(graph: bytes) -> Session:
    """On one thread of the CPU. Several threads may run it at once."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A memory plan is kept for each shape of input, and pictures come in many.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
