"""junit.xml: one test for each gated finding."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from inferdiff.gate.outcome import Outcome

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def xml(outcome: Outcome) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="inferdiff")
    failed, undecided = ({finding.id for finding in group} for group in (outcome.regressions, outcome.undecided))
    for finding in outcome.gated:
        test = SubElement(
            suite,
            "testcase",
            classname=f"{finding.model}.{finding.framework}.{finding.target}",
            name=f"{finding.aspect}: {finding.baseline} to {finding.candidate}",
        )
        if finding.id in failed:
            workarounds = [workaround.summary for workaround in finding.workarounds]
            SubElement(test, "failure", message=finding.summary).text = "\n".join(workarounds)
        elif finding.id in undecided:
            SubElement(test, "skipped", message=finding.summary)
        else:
            accepted = f" Accepted: {finding.accepted}" if finding.accepted else ""
            SubElement(test, "system-out").text = finding.summary + accepted
    for gap in outcome.gaps:
        SubElement(SubElement(suite, "testcase", classname="not measured", name=gap), "skipped", message=gap)
    counts = {"tests": len(suite), "failures": len(failed), "skipped": len(outcome.doubts), "errors": 0}
    suite.attrib |= {name: str(count) for name, count in counts.items()}
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("?", tostring(root, encoding="unicode")) + "\n"
