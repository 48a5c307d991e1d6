"""A key of `tokenize` that the tokenizer would ignore is refused."""

import pytest

from tallyvec import ConfigError


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tokenize.user_words": ["new york"]}, "user_words needs tokenizer: korean"),
        ({"tokenize.language": "FR", "tokenize.tokenizer": "whitespace"}, "fr splits at apostrophes"),
        ({"tokenize.language": "ko"}, "Korean, Japanese and Chinese are chosen by tokenize.tokenizer"),
    ],
)
def test_keys_must_suit_the_tokenizer(project, changes, message):
    with pytest.raises(ConfigError, match=message):
        project.count(changes)
