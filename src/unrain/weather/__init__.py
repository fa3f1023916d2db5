"""The simulator: seeded, batched torch on any device. Pictures are square, N3HW, RGB in 0..1."""
