import re

from support import config_reference
from support.workdir import ROOT


def test_the_config_reference_is_that_of_the_schema():
    assert (ROOT / "config/README.md").read_text() == config_reference.page()


def test_every_link_in_the_manual_leads_to_a_file():
    for page in (ROOT / "README.md", ROOT / "config/README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
