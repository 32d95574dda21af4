"""OpenVINO 2026.5 gives wrong numbers when it fuses a sum over a varying number of rows with a multiplication by a
constant vector. Exports of the YOLO heads from mmuav 0.1.0 have that pair.
"""

from typing import Any


def keep_sums_apart(model: Any) -> None:
    """Make each such sum an extra output, after the model's own. An output is never fused."""
    for op in model.get_ordered_ops():
        if op.get_type_name() == "ReduceSum" and op.get_output_partial_shape(0).is_dynamic:
            model.add_outputs(op.output(0))
