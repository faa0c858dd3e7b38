"""LM Inspector: see where a language model stores a fact, rewrite it, and measure what the rewrite did."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING  # so that the window and `--help` do not wait for torch

from inspector.api.inspector import Inspector, load
from inspector.api.ledger import Ledger
from inspector.benchmarks.comparisons import Difference
from inspector.benchmarks.editors.results import EditingResult
from inspector.benchmarks.results import Result
from inspector.benchmarks.spec import TaskSpec
from inspector.editing.edit import Edit
from inspector.editing.evaluation.report_card_results import Card, EditorComparison, EditStatus
from inspector.editing.methods.editor import Editor
from inspector.editing.methods.hypernetworks.recipes import Training
from inspector.editing.methods.registry import editor_named as editor
from inspector.editing.results import BatchResult, Comparison, EditResult
from inspector.engine import requests
from inspector.engine.provenance import Provenance, Weights
from inspector.errors import InspectorError
from inspector.experiments.layer_sweep_results import Sweep
from inspector.facts.fact import Fact, Probe
from inspector.jobs import Progress
from inspector.models.decoding import Decoding
from inspector.models.info import ModelInfo
from inspector.text.prompt_format import PromptFormat
from inspector.text.prompts import Answer, Prediction
from inspector.tracing.average_results import Average
from inspector.tracing.results import Heads, Lens, Severed, Trace
from inspector.tracing.roles import TraceDifference, compare_traces
from inspector.tracing.settings import TraceSettings
from inspector.tracing.summary import summarise
from inspector.workspace.files import read_workspace

__all__ = [
    "Answer",
    "Average",
    "BatchResult",
    "Card",
    "Comparison",
    "Decoding",
    "Difference",
    "Edit",
    "EditResult",
    "EditStatus",
    "EditingResult",
    "Editor",
    "EditorComparison",
    "Fact",
    "Heads",
    "Inspector",
    "InspectorError",
    "Ledger",
    "Lens",
    "ModelInfo",
    "Prediction",
    "Probe",
    "Progress",
    "PromptFormat",
    "Provenance",
    "Result",
    "Severed",
    "Sweep",
    "TaskSpec",
    "Trace",
    "TraceDifference",
    "TraceSettings",
    "Training",
    "Weights",
    "compare_traces",
    "editor",
    "load",
    "read_workspace",
    "requests",
    "summarise",
]
