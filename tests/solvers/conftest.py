import pytest

from sojourn.solvers.linear import matrix


@pytest.fixture(params=["dense", "iterative"])
def both_sizes(request, monkeypatch):
    """Run a test twice: as it is, and with small models treated like large ones."""
    if request.param == "iterative":
        monkeypatch.setattr(matrix, "DENSE_LIMIT", 0)
    return request.param
