import pytest

from quant.config.yaml_file import MAX_BYTES, read_mapping
from quant.errors import ConfigError
from tests.support import write_text

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
REFUSED = {
    "size": ("#" * (MAX_BYTES + 1), "limit of 1 MiB"),
    "nesting": ("a: " + "[" * 100_000, "32 levels"),
    "aliases": (BOMB, "aliases written out"),
    "merges": (MERGE_BOMB, "aliases written out"),
    "long aliased text": (f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 1000}]", "aliases written out"),
    "cycle": ("a: &a [*a]", "aliases written out"),
    "python object": ("a: !!python/name:builtins.len", "line 1.*constructor"),
    "key twice": ("a: 1\nb: 2\na: 3", "line 3.*'a' is given twice"),
    "tab": ("a:\n\tb: 1", "line 2.*not tabs"),
    "no-break space": ("a:\xa01\nb: 2", "line 2.*no-break spaces"),
    "binary": ("a: \0", "not text"),
    "empty": ("# nothing", "one YAML document"),
    "two documents": ("a: 1\n---\na: 2", "one YAML document"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_name_the_cause(case, tmp_path):
    text, message = REFUSED[case]
    with pytest.raises(ConfigError, match=rf"mine\.yaml.*{message}"):
        read_mapping(write_text(tmp_path / "mine.yaml", text), ConfigError)


def test_overriding_a_merged_key_is_no_duplicate(tmp_path):
    path = write_text(tmp_path / "a.yaml", "a: &a {x: old}\ndeep: {er: &b {<<: *a, x: new}}\nc: {<<: *b}")
    assert read_mapping(path, ConfigError)["c"] == {"x": "new"}
