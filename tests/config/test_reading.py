import json
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from evorun.config.yaml_files import read_yaml
from evorun.runs.summary import read_summary
from evorun.support.errors import UsageError
from evorun.support.reading import json_lines, read_text

LOOKALIKES = st.text("0189.:_-+exbonul~<=*& ", max_size=6)
VALUES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | LOOKALIKES


@given(st.dictionaries(LOOKALIKES, st.lists(VALUES, max_size=20), max_size=5))
@example({"on": ["010", "08", "1:30", "1e3", "-.5", "0x1f", "0o7", "2024-13-45", "No", "", "<<", "=", 1e-8, 2**200]})
def test_what_omegaconf_writes_is_read_back_the_same(data):
    Path("file.yaml").write_text(OmegaConf.to_yaml(data))
    assert repr(read_yaml(Path("file.yaml"))) == repr(data)


def test_aliases_and_merges_work():
    Path("file.yaml").write_text("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")
    assert read_yaml(Path("file.yaml"))["b"] == {"x": 1, "y": 3}


def test_every_line_comes_with_its_row_or_none():
    lines = [b'{"a": 1}\r\n', b"\n", b"[1]\n", b"\xff\0\n", b"[" * 100_000 + b"\n", b'{"a": 2}\n', b'{"a"']
    Path("rows").write_bytes(b"".join(lines))
    rows = [{"a": 1}, None, None, None, None, {"a": 2}, None]
    assert list(json_lines(Path("rows"))) == list(zip(lines, rows, strict=True))


@pytest.mark.parametrize("read", [read_text, lambda path: list(json_lines(path))])
def test_a_huge_file_is_refused_without_being_read(read):
    with Path("huge").open("wb") as file:
        file.truncate(10**11)
    with pytest.raises(UsageError, match="MB"):
        read(Path("huge"))


def test_a_summary_keeps_unknown_keys_and_a_failed_one_needs_no_counts():
    file, failed = Path("summary.json"), {"status": "failed", "score": None, "error": "why", "later": [1]}
    assert read_summary(file) == {"status": "pending"}
    file.write_text(json.dumps(failed))
    assert read_summary(file) == failed
    file.write_text(json.dumps({**failed, "status": "finished"}))
    assert read_summary(file) == {"status": "damaged"}
