"""junit.xml: one test for each check."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from inferdiff.gate.outcome import Outcome

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def xml(outcome: Outcome) -> str:
    """In a merged outcome, a finding's key starts with its machine."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="inferdiff")
    for check in (check for check in outcome.checks if check.answer != "not_applicable"):
        name = f"{check.aspect}: {check.baseline} to {check.candidate}"
        finding = outcome.findings.get(f"{check.machine or ''}{check.finding}")
        name = f"{check.aspect}: against the other machines" if finding and finding.against else name
        group = ".".join(filter(None, [check.machine or "", check.model, check.framework, check.target]))
        test = SubElement(suite, "testcase", classname=group, name=name)
        if finding and check.answer == "failed":
            workarounds = [workaround.summary for workaround in finding.workarounds]
            # GitLab shows only the text, and other readers only the message.
            SubElement(test, "failure", message=check.reason).text = "\n".join([check.reason, *workarounds])
        elif check.answer == "inconclusive":
            SubElement(test, "skipped", message=check.reason).text = check.reason
        else:
            accepted = f" Accepted: {finding.accepted}" if finding and finding.accepted else ""
            SubElement(test, "system-out").text = check.reason + accepted
    counts = {"tests": "*", "failures": "*/failure", "skipped": "*/skipped", "errors": "*/error"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("?", tostring(root, encoding="unicode")) + "\n"
