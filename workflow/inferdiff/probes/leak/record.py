"""What the leak probe stores."""

from inferdiff.records.measurement import Measurement, Series, Snapshot


class Leak(Measurement, kw_only=True):
    imported: Snapshot | None = None
    released: Snapshot | None = None
    trimmed: Snapshot | None = None
    inferences: Series = []
    loads: Series = []
    shapes: Series = []  # by the number of different shapes so far, while each was new
    reloads: bool = True  # false for a function, since an import cannot be undone
