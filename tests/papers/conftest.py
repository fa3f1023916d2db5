import pytest
import torch

from unrain import nets


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def stirred():
    """Make a network whose zero-started layers are not zero, so that every part of it shows in the output."""

    def make(name, **options):
        net = nets.create(name, **options).eval()
        for weight in net.parameters():
            if not weight.any():
                weight.data.normal_(0, 0.03)
        return net

    return make
