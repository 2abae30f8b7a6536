import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_imports_point_down_the_documented_list():
    layers = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    assert set(layers) == {path.parent.name for path in ROOT.glob("fdbids/*/__init__.py")}
    upward = [
        f"{path.relative_to(ROOT)} imports {node.module}"
        for rank, layer in enumerate(layers)
        for path in (ROOT / "fdbids" / layer).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom)
        and f"{node.module}.".startswith(tuple(f"fdbids.{above}." for above in layers[:rank]))
    ]
    assert upward == []


def test_links_between_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / (target or page.name)
            assert file.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page.name, anchor)
