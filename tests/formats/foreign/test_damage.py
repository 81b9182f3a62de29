"""A damaged file gives a model or a ModelError, never a crash or a hang."""

import contextlib
import json
import random
import re

import numpy as np
import pytest
from formats.foreign import test_cassandra, test_drn, test_explicit, test_umb

import sojourn as sj
from sojourn.formats.foreign.archives import members_of, unpacked

TRIALS = 200
WORDS = [
    *b'0 1 7 -1 1e999 nan 1/0 1e308 999999 4000000000 1000000000000 : * - [ ] , " # // $0 { @model'.split(),
    *b"state action uniform identity reset T: O: R: start: observations: #DECLARATION #END \xff \0 \xc2\xb2".split(),
    *(b"", b"\n", b"\r", b"9" * 5000),
]
VALUES = [None, True, -1, 0, 1, 2**31, 10**30, 0.5, "", "rational", [], ["states"], {}, {"type": "rational"}]
POMDP = "states: 2 actions: a b observations: 2 start include: 0 T: * uniform O: * identity R: a : 0 1 2 3 4"
SAMPLES = {
    "drn": {"m_drn": test_drn.MODEL},
    "prism": {f"m_{name.lower()}": getattr(test_explicit, name) for name in ("TRA", "LAB", "SREW", "TREW")},
    "rows": {"m_tra": test_explicit.ROWS},
    "pexp": {"m_pexp": test_explicit.TRA + test_explicit.LAB + test_explicit.SREW + test_explicit.UNNAMED},
    "storm": {"m_tra": "dtmc\n0 1 1\n1 0 1", "m_lab": "#DECLARATION\na\n#END\n1 a", "m_trans_rew": "0 1 2"},
    "mdp": {"m_mdp": test_cassandra.MDP},
    "pomdp": {"m_pomdp": POMDP},
}


def damaged(content, chance):
    at = chance.randrange(len(content) + 1)
    how = chance.randrange(6)
    if how == 0:
        return content[:at]
    if how == 1:
        return content[:at] + chance.randbytes(1) + content[at + 1 :]
    if how == 2:
        lines = content.split(b"\n")
        lines.insert(chance.randrange(len(lines)), lines.pop(chance.randrange(len(lines))))
        return b"\n".join(lines)
    parts = re.split(rb"(\s+)", content)
    parts[chance.randrange(0, len(parts), 2)] = chance.choice(WORDS)
    return b"".join(parts)


def altered(document, chance):
    if isinstance(document, dict) and document and chance.random() < 0.9:
        key = chance.choice(list(document))
        rest = {other: value for other, value in document.items() if other != key}
        return rest if chance.random() < 0.1 else {**rest, key: altered(document[key], chance)}
    return chance.choice(VALUES)


def assert_model_or_refusal(read_text, **files):
    with contextlib.suppress(sj.ModelError):
        model = read_text(**files)
        assert np.allclose(model.dynamics.to_sparse().sum(axis=1), 1)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_text(read_text, name):
    chance = random.Random(name)
    for _ in range(TRIALS):
        files = {file: text.encode() for file, text in SAMPLES[name].items()}
        for file in chance.choices(list(files), k=chance.randint(1, 2)):
            files[file] = damaged(files[file], chance)
        assert_model_or_refusal(read_text, **files)


@pytest.mark.parametrize("name", ["m.umb", "m.umb.gz", "m.umb.xz"])
def test_damaged_archives(read_text, rich_model, tmp_path, name):
    sj.write(rich_model, tmp_path / name)
    content, chance = (tmp_path / name).read_bytes(), random.Random(name)
    for _ in range(TRIALS):
        assert_model_or_refusal(read_text, m_umb=damaged(content, chance))


@pytest.mark.parametrize("ours", [True, False])
def test_damaged_members(read_text, rich_model, tmp_path, ours):
    sj.write(rich_model, tmp_path / "whole.umb")
    whole = members_of(unpacked(tmp_path / "whole.umb"))
    whole = {name: content.tobytes() for name, content in whole.items() if ours or "sojourn" not in name}
    chance = random.Random(ours)
    for _ in range(TRIALS):
        name = chance.choice([*whole, *["index.json"] * len(whole)])
        if name.endswith(".json"):
            content = json.dumps(altered(json.loads(whole[name]), chance)).encode()
        else:
            content = chance.choice([None, damaged(whole[name], chance), chance.randbytes(len(whole[name]))])
        assert_model_or_refusal(
            read_text, m_umb=test_umb.archive(members={"./index.json": None, **whole, name: content})
        )
