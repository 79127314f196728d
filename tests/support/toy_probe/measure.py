from inferdiff.probes.process import ProbeProcess


def measure(launch, result):
    with ProbeProcess(launch, fork=True) as probe:
        probe.load()
        probe.first_inference()
        result.count = probe.snapshot().descriptors
