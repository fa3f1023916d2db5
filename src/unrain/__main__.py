"""`python -m unrain`, which torchrun and accelerate can launch."""

from unrain.cli import main

main()
