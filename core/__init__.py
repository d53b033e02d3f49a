"""sctg's public names: all that programs and plugins import. Each loads on first use, so commands start fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sctg.core.authoring.contract import check_plugin as check_plugin
    from sctg.core.authoring.scaffold import new_plugin as new_plugin
    from sctg.core.authoring.schemas import new_schema as new_schema
    from sctg.core.batch import Batch as Batch
    from sctg.core.batch import Row as Row
    from sctg.core.batch import Sentence as Sentence
    from sctg.core.cleaning import cleaned as cleaned
    from sctg.core.components import Component as Component
    from sctg.core.components import Discriminator as Discriminator
    from sctg.core.components import Editor as Editor
    from sctg.core.components import Generator as Generator
    from sctg.core.components import Metric as Metric
    from sctg.core.components import Trainer as Trainer
    from sctg.core.context import Context as Context
    from sctg.core.corpus import read_documents as read_documents
    from sctg.core.corpus import write_documents as write_documents
    from sctg.core.decoding.generator import TokenGenerator as TokenGenerator
    from sctg.core.decoding.step import Draft as Draft
    from sctg.core.decoding.step import Passage as Passage
    from sctg.core.decoding.step import Step as Step
    from sctg.core.documents import ANY as ANY
    from sctg.core.documents import Document as Document
    from sctg.core.errors import InputError as InputError
    from sctg.core.errors import PluginError as PluginError
    from sctg.core.files import read_lines as read_lines
    from sctg.core.fitting import fit as fit
    from sctg.core.hub import ModelName as ModelName
    from sctg.core.hub import load_model as load_model
    from sctg.core.hub import load_tokenizer as load_tokenizer
    from sctg.core.hub import model_config as model_config
    from sctg.core.hub import model_digest as model_digest
    from sctg.core.jobs import generate_file as generate_file
    from sctg.core.label_counts import POSITION_BINS as POSITION_BINS
    from sctg.core.label_counts import position_bin as position_bin
    from sctg.core.lm.adapter import attach_adapter as attach_adapter
    from sctg.core.lm.adapter import merge_adapter as merge_adapter
    from sctg.core.lm.adapter import save_adapter as save_adapter
    from sctg.core.lm.model import LanguageModel as LanguageModel
    from sctg.core.lm.precision import at_precision as at_precision
    from sctg.core.lm.precision import is_faithful as is_faithful
    from sctg.core.lm.precision import quickened as quickened
    from sctg.core.lm.state import DecodeState as DecodeState
    from sctg.core.measure import Measure as Measure
    from sctg.core.options import within as within
    from sctg.core.pipeline import Pipeline as Pipeline
    from sctg.core.registry import Registry as Registry
    from sctg.core.schema import Schema as Schema
    from sctg.core.spec import ADAPTER_FILE as ADAPTER_FILE
    from sctg.core.storage import digest as digest
    from sctg.core.storage import write_text as write_text
    from sctg.core.tagging.features import Encoded as Encoded
    from sctg.core.tagging.features import Reader as Reader
    from sctg.core.tagging.network import Frame as Frame
    from sctg.core.tagging.network import Tagger as Tagger
    from sctg.core.tagging.training import TaggerTrainer as TaggerTrainer
    from sctg.core.terminal import notice as notice
    from sctg.core.terminal import progress as progress
    from sctg.core.text.clean import plain as plain
    from sctg.core.text.clean import without_outlet as without_outlet
    from sctg.core.text.sentences import is_whole as is_whole
    from sctg.core.text.sentences import openers as openers
    from sctg.core.text.sentences import split_sentences as split_sentences
    from sctg.core.text.vocabulary import Vocabulary as Vocabulary
    from sctg.core.text.words import english as english
    from sctg.core.text.words import words as words
    from sctg.core.training import TrainingJob as TrainingJob
    from sctg.core.training import train as train
    from sctg.core.weights import load_weights as load_weights
    from sctg.core.weights import read_about as read_about

_NAMES = {
    "batch": "Batch Row Sentence",
    "cleaning": "cleaned",
    "components": "Component Discriminator Editor Generator Metric Trainer",
    "context": "Context",
    "authoring.contract": "check_plugin",
    "authoring.scaffold": "new_plugin",
    "corpus": "read_documents write_documents",
    "decoding.generator": "TokenGenerator",
    "decoding.step": "Draft Passage Step",
    "documents": "ANY Document",
    "errors": "InputError PluginError",
    "files": "read_lines",
    "fitting": "fit",
    "hub": "ModelName load_model load_tokenizer model_config model_digest",
    "jobs": "generate_file",
    "label_counts": "POSITION_BINS position_bin",
    "lm.adapter": "attach_adapter merge_adapter save_adapter",
    "lm.model": "LanguageModel",
    "lm.precision": "at_precision is_faithful quickened",
    "lm.state": "DecodeState",
    "measure": "Measure",
    "authoring.schemas": "new_schema",
    "options": "within",
    "pipeline": "Pipeline",
    "terminal": "notice progress",
    "registry": "Registry",
    "schema": "Schema",
    "spec": "ADAPTER_FILE",
    "storage": "digest write_text",
    "tagging.features": "Encoded Reader",
    "tagging.network": "Frame Tagger",
    "tagging.training": "TaggerTrainer",
    "text.clean": "plain without_outlet",
    "text.sentences": "is_whole openers split_sentences",
    "text.vocabulary": "Vocabulary",
    "text.words": "english words",
    "training": "TrainingJob train",
    "weights": "load_weights read_about",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"sctg.core has no public name {name!r}")
        return getattr(import_module(f"sctg.core.{_HOMES[name]}"), name)
