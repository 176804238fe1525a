from quant.data.dataset import take


def test_take_is_a_seeded_split_in_order():
    chosen, rest = take(range(50), 10, seed=1)
    assert (len(chosen), sorted(chosen + rest)) == (10, list(range(50)))
    assert chosen == sorted(chosen) == take(range(50), 10, seed=1)[0] != take(range(50), 10, seed=2)[0]
