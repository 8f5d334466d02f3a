"""What a person sees: the table, the help and the completion."""

import re
import shlex
from importlib.metadata import version

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boundwise.cli import terminal
from boundwise.cli.app import app

COMMAND = "estimate a.csv --value x --se se --at-least 0"
SUBCOMMANDS = [name for name in app if not name.startswith("-")]


def plain(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def test_values_are_rounded_to_their_uncertainty_and_conflicts_are_marked(boundwise):
    content = "id,x,se\na,-0.5,1\nb,123456.789,250\nc,-9,1\nd,,1\n"
    text = plain(boundwise(COMMAND, content, terminal=120).out)
    rows = {line.split()[0]: line.split()[1:] for line in text.splitlines()[2:6]}
    assert rows["a"] == ["-0.5", "1", "0.64", "0.52", "0.00", "1.66", "0.00", "0.31"]
    assert rows["b"][:6] == ["123456.789", "250", "123460", "250", "122970", "123950"]
    assert rows["c"][-1] == "!"
    assert rows["d"] == ["1"]
    assert "95% confidence interval: covers the true value at least 95% of the time" in text


def test_a_credible_interval_is_called_one(boundwise):
    text = boundwise(f"{COMMAND} --interval shortest --side upper", "x,se\n1,1\n", 80).out
    assert "95% credible upper limit" in text
    assert "confidence" not in text


def test_a_prefix_changes_nothing_but_the_names(boundwise):
    text = plain(boundwise(f"{COMMAND} --prefix b_", "x,se,lower\n-0.5,1,0.123456\n", 200).out)
    assert text.splitlines()[2].split()[2:5] == ["0.123456", "0.64", "0.52"]


def test_cells_can_neither_style_nor_steer_the_terminal(boundwise):
    result = boundwise(COMMAND, "[red]id,x,se\n[/b]:smile:\x1b[2J,1,1\n", terminal=120)
    assert "[red]id" in result.out
    assert "[/b]:smile:" in result.out
    assert "\x1b[2J" not in result.out


def test_a_narrow_or_short_screen_says_what_it_leaves_out(boundwise, monkeypatch):
    monkeypatch.setattr(terminal, "MOST_ROWS", 2)
    content = "id,a_long_remark,x,se\n" + "a,b,1,1\n" * 3
    lines = plain(boundwise(COMMAND, content, terminal=70).out).splitlines()
    assert lines[0].split()[:4] == ["id", "x", "se", "estimate"]
    assert len(lines[0]) <= 70
    assert "The first 2 of 3 rows" in lines[-2]
    assert "No room for a_long_remark" in lines[-1]


@settings(max_examples=200, derandomize=True, database=None)
@given(ratio=st.floats(-1e9, 1e9), uncertainty=st.floats(1e-100, 1e100))
def test_rounding_moves_a_value_by_a_twentieth_of_its_uncertainty_at_most(ratio, uncertainty):
    value = ratio * uncertainty
    text = terminal.rounded(value, uncertainty)
    assert abs(float(text) - value) <= 0.0503 * uncertainty
    assert len(text) < 25


@pytest.mark.parametrize("name", [name for name in SUBCOMMANDS if name != "completion"])
def test_each_subcommands_help_has_examples_that_parse(boundwise, name):
    text = plain(boundwise(f"{name} --help").out)
    examples = re.findall(rf"^\s*boundwise ({name} .*)", text, re.MULTILINE)
    assert examples
    for example in examples:
        command, _, _ = app.parse_args(shlex.split(example), exit_on_error=False)
        assert command.__name__ == name


def test_the_version_and_the_completion_script(boundwise):
    assert boundwise("--version").out.strip() == version("boundwise")
    script = boundwise("completion bash").out
    assert all(word in script for word in [*SUBCOMMANDS, "--at-least", "equal-tailed"])
