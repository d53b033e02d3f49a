"""The kinds of plugin. Each has the entry-point group `sctg.KINDs`."""

from sctg.core.api.components import Component, Discriminator, Editor, Generator, Metric, Observer, Trainer
from sctg.core.api.layout import Layout

KINDS: dict[str, type[Component]] = {
    "layout": Layout,
    "generator": Generator,
    "discriminator": Discriminator,
    "editor": Editor,
    "metric": Metric,
    "observer": Observer,
    "trainer": Trainer,
}
PLUGIN_KINDS = tuple(kind for kind in KINDS if kind != "trainer")
"""Those that a spec can name."""
