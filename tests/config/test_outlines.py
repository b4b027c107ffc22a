import re

import pytest

from evorun.config.checks import component_class
from evorun.config.compose import compose
from evorun.config.files import choices
from evorun.config.outlines import SUPPLIED_BY_THE_RUN, outline_from_source, outline_of


@pytest.mark.parametrize("group", ["strategy", "optimizer", "policy"])
def test_our_classes_outlines_read_from_their_source_are_the_real_ones(group):
    def options(outline):
        parameters = outline.signature.parameters.items()
        return [
            (name, re.sub("0x\\w+", "", repr(p.annotation)), p.default)
            for name, p in parameters
            if name not in SUPPLIED_BY_THE_RUN
        ]

    for name in set(choices(group)) - {"custom"}:
        component = getattr(compose([f"{group}={name}"]), group)
        read, real = outline_from_source(component.target), outline_of(component_class(group, component))
        assert (options(read), [*read.signature.parameters], read[1:]) == (
            options(real),
            [*real.signature.parameters],
            real[1:],
        )
