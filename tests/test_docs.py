import re
import runpy
import shlex

from conftest import ROOT


def test_results_tables_are_those_of_the_results_files():
    pages = runpy.run_path(str(ROOT / "local/update_results.py"))["updated_pages"]()
    assert pages and all(page.read_text() == text for page, text in pages.items())


def test_links_lead_somewhere():
    pages = [
        *ROOT.glob("*.md"),
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("recipes/*/*.md"),
        ROOT / "kwsdecode/pretrained/README.md",
    ]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_readmes_python_example_runs(speech, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    exec(code, {"chunks": [speech[at : at + 1280] for at in range(0, len(speech), 1280)]})
    assert capsys.readouterr().out.count("try again") == 1


def test_the_readme_shows_what_its_first_command_prints(run, monkeypatch):
    monkeypatch.chdir(ROOT)
    readme = (ROOT / "README.md").read_text()
    command, shown = re.search(r"    kwsdecode (spot .*?)\n\n```text\n(.*?)```", readme, re.DOTALL).groups()
    printed = [line.split() for line in run(*shlex.split(command))[1].splitlines()]
    assert [row[:3] for row in printed] == [line.split()[:3] for line in shown.splitlines()]
