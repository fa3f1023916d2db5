"""Scoring a model on a set of pictures, always beside the untouched input, and reporting it."""

from unrain.evaluation.results import Evaluation, Scored, Summary
from unrain.evaluation.scoring import evaluate

__all__ = ["Evaluation", "Scored", "Summary", "evaluate"]
