"""One folder for each framework. The worker imports these packages, so their `__init__` files stay empty."""
