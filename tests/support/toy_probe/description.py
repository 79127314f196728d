from inferdiff.probes.probe import Aspect, Probe
from inferdiff.records.measurement import Measurement


class OpenFiles(Measurement, kw_only=True):
    count: int = 0


PROBE = Probe(name="toy", protocol=1, record=OpenFiles, aspects=(Aspect("open_files", "open files", "required"),))
