"""What import-linter, which holds the layers, has no pattern for."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import kappavelo as kv


def imported_names(path, package):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_no_package_imports_what_is_private_to_another():
    root, private = Path(kv.__file__).parent, []
    for path in root.rglob("*.py*"):
        package = ".".join(path.parent.relative_to(root.parent).parts)
        if path.suffix in (".py", ".pyi"):
            private += [(package, name) for name in imported_names(path, package) if "._" in name.replace(".__", ".")]
    assert private
    assert [(package, name) for package, name in private if name.split("._")[0] != package] == []
