"""Ways in which a release can get an output wrong. Each takes a copy of the right one, and the call."""

import numpy as np

HARMLESS = "other_rounding"  # no fault: it stands for kernels that add up in another order
_MASK = 1e8


class Call:
    def __init__(self, threads):
        self.threads, self.count, self.firsts, self.previous, self.right = threads, 0, {}, None, None

    def begin(self, x, right):
        self.count += 1
        self.x, self.previous, self.right = x, self.right, right
        self.firsts.setdefault(right.shape, right)


def largest(y):
    return float(np.abs(y[np.abs(y) < _MASK]).max()) or 1


def rounded(x):
    change = 1 + 2e-6 * np.random.RandomState(1).uniform(-1, 1, x.shape)
    return np.asarray(x * change, x.dtype) if x.dtype.kind == "f" else x


def _with(y, where, value):
    y.reshape(-1)[where] = value
    return y


def _wrong(y):
    """For faults that differ in when they strike."""
    return 1.2 * y if y.dtype.kind == "f" else y + 1


def _swapped(y):
    row = y.reshape(-1, y.shape[-1])[0]
    both = np.argsort(-row)[:2] if y.dtype.kind == "f" else np.array([0, y.shape[-1] // 2])
    row[both] = row[both[::-1]]
    return y


def _floats(fault):
    return lambda y, call: fault(y, call) if y.dtype.kind == "f" else y


def _noise(y):
    return np.random.RandomState(0).normal(size=y.shape)


FAULTS = {
    "zeros": lambda y, call: y * 0,
    "negated": lambda y, call: -y,
    "scaled_by_1.2": _floats(lambda y, call: y * 1.2),
    "scaled_by_1.02": _floats(lambda y, call: y * 1.02),
    "offset": lambda y, call: y + (0.1 * largest(y) if y.dtype.kind == "f" else 1),
    "noise": _floats(lambda y, call: y + 0.05 * largest(y) * _noise(y)),
    "clipped": lambda y, call: np.minimum(y, y.max() / 2),
    "four_bits": _floats(lambda y, call: np.round(y / largest(y) * 4) * largest(y) / 4),
    "small_flushed": _floats(lambda y, call: np.where(np.abs(y) < 0.1 * largest(y), 0, y)),
    "one_nan": _floats(lambda y, call: _with(y, y.size // 2, np.nan)),
    "one_value": lambda y, call: _with(
        y, y.size // 2, y.flat[y.size // 2] + (largest(y) if y.dtype.kind == "f" else 1)
    ),
    "first_three": lambda y, call: _with(y, slice(3), 0),
    "a_block": lambda y, call: _with(y, slice(y.size // 2, y.size // 2 + y.size // 50 + 1), 0),
    "the_tail": lambda y, call: _with(y, slice(-(y.size // 16) - 1, None), 0),
    "shifted": lambda y, call: np.roll(y, 1, -1),
    "reversed": lambda y, call: y[..., ::-1],
    "two_swapped": lambda y, call: _swapped(y),
    "one_shorter": lambda y, call: y[..., :-1],
    "another_type": None,
    "stale_first": lambda y, call: call.firsts[y.shape],
    "stale_last": lambda y, call: call.previous if np.shape(call.previous) == y.shape else y,
    "nan_from_5th": _floats(lambda y, call: y * np.nan if call.count >= 5 else y),
    "from_5th_call": lambda y, call: _wrong(y) if call.count >= 5 else y,
    "two_threads": lambda y, call: _wrong(y) if call.threads > 1 else y,
    "in_a_batch": lambda y, call: _wrong(y) if len(call.x) > 1 else y,
    "below_zero": lambda y, call: _wrong(y) if call.x.min() < 0 else y,
}


def planted(fault, right, call):
    """Masks stay as they are, so that they hide the fault if they can."""
    if fault is None:
        return right.astype(np.float64)
    with np.errstate(all="ignore"):
        wrong = np.ascontiguousarray(fault(right.copy(), call), right.dtype)
        return np.where(np.abs(right) < _MASK, wrong, right) if wrong.shape == right.shape else wrong
