"""An evaluation as rows of text, for the terminal and the report alike."""

from unrain.evaluation.results import DIGITS, Evaluation, Scores


def cells(scores: Scores, metrics: list[str], sign: str = "") -> list[str]:
    """The scores to their usual decimals, with a dash for one that is missing."""
    return [f"{scores[metric]:{sign}.{DIGITS[metric]}f}" if metric in scores else "-" for metric in metrics]


def table(result: Evaluation) -> tuple[list[str], list[list[list[str]]]]:
    """The header, and for each subset and then the whole its three rows: input, output and change."""
    overall = result.overall
    metrics, groups = list(overall.input), []
    for name, summary in [*result.subsets.items(), ("all", overall)]:
        groups.append(
            [
                [name, str(summary.count), "input", *cells(summary.input, metrics)],
                ["", "", result.model, *cells(summary.output, metrics)],
                ["", "", "change", *cells(summary.gain, metrics, "+")],
            ]
        )
    return ["Subset", "Pictures", "", *(metric.upper() for metric in metrics)], groups
