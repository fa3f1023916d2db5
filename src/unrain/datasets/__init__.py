"""Finding pictures and pairing rainy ones with their targets. Needs only numpy and Pillow."""

from unrain.datasets.layouts import find_pairs, scan_pairs
from unrain.datasets.pairs import Half, Pair, Scan
from unrain.datasets.pictures import list_pictures, read_rgb

__all__ = ["Half", "Pair", "Scan", "find_pairs", "list_pictures", "read_rgb", "scan_pairs"]
