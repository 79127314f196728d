"""No framework: a load of known size and length, against which `doctor --gpu` checks the probes."""
