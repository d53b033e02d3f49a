"""`report.html`: one offline file with no script, rebuilt from what the run folder holds."""

import base64
import json
from typing import Any

from sctg.core.store.storage import write_text
from sctg.study.agreement import rating_tables
from sctg.study.finding import finding, ranking
from sctg.study.folder import RunFolder
from sctg.study.manifest import Manifest, pinned_study
from sctg.study.pages import render
from sctg.study.results import Results, upgraded
from sctg.study.side_by_side import line_up
from sctg.study.statistics import FEWEST_PROMPTS
from sctg.study.tables import counted, tables

_CHARTS = (
    "ranking",
    "accuracy-time",
    "accuracy-perplexity",
    "effect-awareness",
    "effect-discount",
    "effect-editing",
    "confusion",
    "positions",
    "transitions",
)
REPORT_FILES = ("report.html", *(f"figures/{stem}.svg" for stem in _CHARTS))
_COLUMNS_AT_FIRST = 4


def write_report(folder: RunFolder) -> None:
    from sctg.study import figures
    from sctg.study.drawing import colour

    results, manifest = upgraded(folder.results(), folder.documents()), folder.manifest()
    pipelines, seeds = results["pipelines"], manifest["study"]["seeds"]
    prompts = line_up(folder.documents(), seeds[0])
    charts = figures.draw(results)
    for chart in charts:
        write_text(folder.file(f"figures/{chart.stem}.svg"), chart.sheet)
    meanings = {label: meaning for item in pipelines for label, meaning in item["meanings"].items()}
    page = render(
        "report.html.jinja",
        results=results,
        finding=finding(results),
        sizes=[
            counted(len(pipelines), "pipeline"),
            counted(max(item["prompts"] for item in pipelines), "prompt"),
            counted(len(seeds), "seed"),
        ],
        tables=tables(results) + rating_tables(folder),
        trade_offs=[chart for chart in charts if chart.stem in _CHARTS[:3]],
        charts=[chart for chart in charts if chart.stem not in _CHARTS[:3]],
        image=lambda panel: "data:image/svg+xml;base64," + base64.b64encode(panel.themed.encode()).decode(),
        prompts=prompts,
        seed=seeds[0],
        names=[item["name"] for item in pipelines],
        shown_at_first=_shown_at_first(results),
        meanings=meanings,
        colours={label: colour(index) for index, label in enumerate(meanings)},
        fewest_prompts=FEWEST_PROMPTS,
        repeat=_to_repeat(manifest, results),
    )
    write_text(folder.file("report.html"), page)


def _shown_at_first(results: Results) -> list[str]:
    ranked = [item["name"] for item in ranking(results)]
    wanted = [*ranked[:1], results["baseline"], *ranked, *(item["name"] for item in results["pipelines"])]
    return list(dict.fromkeys(wanted))[:_COLUMNS_AT_FIRST]


def _to_repeat(manifest: Manifest, results: Results) -> dict[str, Any]:
    """Runs of earlier releases recorded no command, and did not name the models that they digested."""
    study, depends_on = manifest["study"], [item["depends_on"] for item in manifest["pipelines"].values()]
    versions = ({"Python": manifest["python"]} if "python" in manifest else {}) | depends_on[0]["libraries"]
    models = (item["spec"].get("model", {}) for item in results["pipelines"])
    served = {model["name"]: f"server: {model['server']}" for model in models if model.get("server")}
    plugins = (pair for found in depends_on for pair in found["plugins"].items())
    return {
        "command": manifest.get("command"),
        "seeds": study["seeds"],
        "versions": [f"{name} {version}" for name, version in versions.items()],
        "digests": {
            "Files read": manifest.get("inputs", {study["prompts"]: manifest["prompts_sha256"]}).items(),
            "Models": (manifest.get("models", {}) | served).items(),
            "Weights": sorted({pair for found in depends_on for pair in found["files"].items()}),
            "Plugins": sorted({(name, code) for name, code in plugins if not code.startswith(("built in", "sctg "))}),
        },
        "study": json.dumps(pinned_study(manifest), indent=1, ensure_ascii=False),
    }
