"""Apart from ``graph``, since a cached graph runs without the package that builds it."""

from enum import StrEnum


class Precision(StrEnum):
    """How a transformer's linear layers multiply, from the fastest to the most exact."""

    INT8 = "int8"
    MIXED = "int8, with each block's last layer in float32"
    FLOAT32 = "float32"
