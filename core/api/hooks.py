"""Connecting a spec's plugins to the hooks."""

import inspect
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import pluggy

from sctg.core.api.components import Component, Editor, Generator, Metric
from sctg.core.api.hookspecs import Hooks
from sctg.core.api.layout import Layout
from sctg.core.errors import InputError

_hookimpl = pluggy.HookimplMarker("sctg")
_UNWRITTEN = Layout.lay_out, Generator.generate_sentence, Editor.edit_sentence, Metric.evaluate


def hooks_of(plugins: Iterable[Component]) -> Any:
    """A plugin manager of its own, in which each plugin answers the hooks of its kind and no others."""
    manager = pluggy.PluginManager("sctg")
    manager.add_hookspecs(Hooks)
    for number, plugin in reversed(list(enumerate(plugins))):  # pluggy calls the last one first
        methods = {hook: getattr(plugin, hook) for hook in plugin.answers}
        for hook, method in methods.items():
            if method.__func__ in _UNWRITTEN:
                raise InputError(f"the plugin {plugin.use!r} has no {hook}{inspect.signature(method)} method")
            _hookimpl(method.__func__)
        try:
            manager.register(SimpleNamespace(**methods), f"{plugin.use} (plugin {number + 1})")
        except pluggy.PluginValidationError as error:
            raise InputError(str(error)) from None
    return manager.hook
