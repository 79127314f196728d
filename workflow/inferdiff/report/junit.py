"""junit.xml: one test for each gated finding."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from inferdiff.judge.gate import Outcome

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def xml(outcome: Outcome) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="inferdiff")
    for one in outcome.gated:
        name = f"{one.aspect}: {one.baseline} to {one.candidate}"
        test = SubElement(suite, "testcase", classname=f"{one.model}.{one.framework}.{one.target}", name=name)
        if one.verdict == "regressed" and not one.accepted:
            SubElement(test, "failure", message=one.summary).text = "\n".join(way.summary for way in one.workarounds)
        elif one.verdict == "inconclusive":
            SubElement(test, "skipped", message=one.summary)
        else:
            SubElement(test, "system-out").text = one.summary + (f" Accepted: {one.accepted}" if one.accepted else "")
    for gap in outcome.gaps:
        SubElement(SubElement(suite, "testcase", classname="not measured", name=gap), "skipped", message=gap)
    counts = {
        "tests": len(suite),
        "failures": len(outcome.regressions),
        "skipped": len(outcome.doubts),
        "errors": 0,
    }
    suite.attrib |= {name: str(count) for name, count in counts.items()}
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("?", tostring(root, encoding="unicode")) + "\n"
