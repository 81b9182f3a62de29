import pytest

import sojourn as sj


@pytest.fixture
def read_text(tmp_path):
    """Save files, given as name=text with `_` for the dot, and read the first."""

    def read(options=None, /, **files):
        paths = [tmp_path / name.replace("_", ".") for name in files]
        for path, text in zip(paths, files.values(), strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return sj.read(paths[0], **(options or {}))

    return read


@pytest.fixture
def rich_model():
    """A model with one of everything that a file may have to keep."""
    return sj.MDP.from_pairs(
        [[1 / 3, 2 / 3, 0, 0], [0, 0.1, 0.9, 0], [0.25, 0, 0, 0.75], [0, 0, 0.5, 0.5], [0, 0, 0, 1]],
        {"cost": [1, 2, 3, 4, 0.1], "Run time": [[1, 2, 0, 0], [0, 3, 4, 0], [5, 0, 0, 6], [0, 0, 7, 7], [0, 0, 0, 8]]},
        [0, 0, 1, 2, 2],
        ["wait here", 7, "wait here", 7, ("go", 1)],
        state_names=["né", (1, ("a", None)), frozenset({2.5}), 3],
        terminal=[3],
        labels={"Goal": [3], "two words": ["né", 3]},
        initial=[0.25, 0.75, 0, 0],
    )
