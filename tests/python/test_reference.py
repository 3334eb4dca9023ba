"""Every public function is in the API reference, with all its parameters and an example that works."""

import doctest
import inspect
import re
from pathlib import Path

import kappavelo as kv
import pytest

PUBLIC = {name: value for name in kv.__all__ if inspect.isfunction(value := getattr(kv, name))} | {
    f"{module}.{name}": getattr(getattr(kv, module), name)
    for module in ("pp", "tl", "pl", "metrics", "simulate")
    for name in getattr(kv, module).__all__
}


def test_the_reference_lists_every_public_function():
    page = (Path(__file__).parents[2] / "docs/api/index.rst").read_text("utf-8")
    assert set(re.findall(r"^   ([\w.]+)$", page, re.MULTILINE)) == {*PUBLIC, "InputError"}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_each_parameter_and_the_outcome(name):
    parameters = inspect.signature(PUBLIC[name]).parameters
    _, *parts = re.split(r"^(\w+)\n-+\n", inspect.getdoc(PUBLIC[name]), flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert re.findall(r"^\w+$", sections["Parameters"], re.MULTILINE) == list(parameters)
    assert {"Writes", "Returns"} & set(sections)
    assert "typing.Any" not in {str(parameter.annotation) for parameter in parameters.values()}


@pytest.mark.parametrize("name", PUBLIC)
def test_an_example_works(name, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if name.endswith("_sce"):
        request.getfixturevalue("robjects")
    (example,) = doctest.DocTestFinder().find(PUBLIC[name], name, globs={})
    assert any(f"kv.{name}" in line.source for line in example.examples)
    assert doctest.DocTestRunner().run(example).failed == 0
