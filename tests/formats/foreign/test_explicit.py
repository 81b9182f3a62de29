import gzip

import pytest

import sojourn as sj

TRA = "# Transitions (MDP)\n3 4 6\n0 0 2 1/4 go\n0 0 1 .75 go\n0 1 0 1\n1 0 2 5e-1 go\n1 0 1 0.5 go\n2 0 2 1 rest\n"
ROWS = "3 4 6\n0 1/4:2 .75:1 go\n0 1:0\n1 0.5:2 0.5:1 go\n2 1:2 rest\n"
LAB = '# Labels\n0="init" 1="deadlock" 2="goal"\n1: 0\n2: 2\n'
SREW = '# Reward structure: "time"\n# State rewards\n3 1\n0 10\n'
TREW = '# Reward structure "time"\n# Transition rewards\n3 4 2\n0 0 1 2\n0 0 2 2\n'
UNNAMED = "# Reward structure\n# Transition rewards\n3 4 1\n1 0 1 4\n"


def assert_is_the_model(model):
    assert (model.actions_in(0), model.transitions(0, "go")) == (("go", 1), {2: 0.25, 1: 0.75})
    assert (model.states_in("goal"), model.initial.tolist()) == ((2,), [0, 1, 0])
    rewards = {name: stream.expected.tolist() for name, stream in model.rewards.items()}
    assert rewards == {"time": [12, 10, 0, 0], "rew1": [0, 0, 2, 0]}


@pytest.mark.parametrize("transitions", [TRA, ROWS, TRA.replace("\n", " \r\n\r\n")])
def test_prism_files(read_text, transitions):
    labels = gzip.compress(LAB.encode())
    assert_is_the_model(read_text(m_tra=transitions, m_lab_gz=labels, m1_srew=SREW, m1_trew=TREW, m2_trew=UNNAMED))


def test_all_in_one_file(read_text):
    assert_is_the_model(read_text(m_pexp="\n".join([TRA, "# States\n(x)\n0:(0)\n", LAB, SREW, TREW, UNNAMED])))


def test_storm_files(read_text):
    model = read_text(
        m_tra="MdP\n2 0 2 1 rest\n0 0 2 0.25 go\n0 0 1 0.75 go\n1 0 2 0.5\n1 0 1 0.5\n0 1 0 1\n",
        m_lab="#DECLARATION\ninit goal\n#END\n1 init\n2 goal\n",
        m_time_state_rew="0 10\n",
        m_time_trans_rew="0 0 1 2\n0 0 2 2\n",
        m_rew1_trans_rew="1 0 1 4\n",
    )
    assert_is_the_model(model)


def test_another_models_rewards_are_left_alone(read_text):
    assert not read_text(m_tra=TRA, m2_tra=TRA, m2_srew=SREW, m21_srew=SREW).rewards


def test_a_chain_with_actions_and_a_deadlock(read_text, caplog):
    model = read_text(m_tra="3 2\n0 1 0.5 a\n0 2 0.5\n", m_srew="3 1\n2 5\n", m_trew="3 1\n0 1 4\n")
    assert (type(model), model.states_in("deadlock"), model.initial.tolist()) == (sj.MRP, (1, 2), [1, 0, 0])
    assert (model.transitions(2), model.stream("reward").expected.tolist()) == ({2: 1}, [2, 0, 5])
    assert "deadlock" in caplog.text


def test_a_pomdp(read_text, caplog):
    model = read_text(m_tra="2 2 2 1\n- - 1 - 0\n0 0 0 1 0\n1 0 0 1 0 back\n")
    assert (model.initial.tolist(), model.actions_in(0), model.actions_in(1)) == ([0, 1], (0,), ("back",))
    assert "underlying MDP" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"m_tra": "# Transitions (CTMC)\n1 1\n0 0 1\n"}, "continuous-time"),
        ({"m_tra": "2 2\n0 1 4.5\n1 0 1\n"}, "continuous-time"),
        ({"m_tra": "ma\n0 !\n"}, "continuous-time"),
        ({"m_tra": "1 1\n0 0 [0.5,1]\n"}, "interval model"),
        ({"m_tra": "1:2 1 1\n0:0 0 0 1\n"}, "a game"),
        ({"m_tra": "1 1 1\n0 0 0\n"}, "without probabilities"),
        ({"m_tra": "1000000000000 1\n0 0 1\n"}, "claims 1,000,000,000,000 states"),
        ({"m_tra": "dtmc\n0 4000000000 1\n"}, "claims 4,000,000,001 states"),
        ({"m_tra": TRA.rpartition("2 0 2")[0]}, "promise 6 transitions, but there are 5"),
        ({"m_tra": TRA.replace("0 1 0", "0 1 3")}, "line 5: State 3 is not below 3"),
        ({"m_tra": TRA.replace("0 1 0", "0 2 0")}, "line 5: Each state's choices"),
        ({"m_tra": TRA, "m_lab": LAB + "0: 7\n"}, "In m.lab, line 5: The label '7' is not declared"),
        ({"m_tra": TRA, "m_srew": "3 2\n0 1\n"}, "In m.srew, the counts promise '2'"),
        ({"m_tra": TRA, "m_srew": "3 2\n0 1\n0 2\n"}, "line 3: This reward was given before"),
        ({"m_tra": TRA, "m_trew": "3 4 1\n0 2 2 1\n"}, "line 2: The model has no such transition"),
    ],
)
def test_refusals(read_text, files, message):
    with pytest.raises(sj.ModelError, match=message):
        read_text(**files)
