"""No framework: a load of known size and length, against which `doctor --card` checks the probes."""
