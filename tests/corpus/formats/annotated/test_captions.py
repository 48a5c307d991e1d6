"""Rolling captions show each line in several cues, and it is counted once."""

import pytest

from reading import read

SAID = [*(f"line {number}" for number in range(150)), "[Music]", "[Music]", "[Music]", "the end"]


def srt(cues):
    times = "00:00:01,000 --> 00:00:02,000"
    return "".join(f"{number}\n{times}\n" + "\n".join(cue) + "\n\n" for number, cue in enumerate(cues, 1))


@pytest.mark.parametrize("shown", [2, 3])
def test_lines_that_roll_up(shown):
    assert read("a.srt", srt(SAID[max(0, stop - shown) : stop] for stop in range(1, len(SAID) + 1))) == SAID


@pytest.mark.parametrize("said", [SAID, ["one line"]])
def test_youtubes_captions(said):
    """Each line comes with the times of its words, then alone for an instant, then above the next."""
    times = "00:01.000 --> 00:02.000 align:start position:0%"
    cues = (
        f"{times}\n{before}\n{line.replace(' ', '<00:00:01.500><c> ')}</c>\n\n{times}\n{line}\n \n\n"
        for before, line in zip([" ", *said], said, strict=False)
    )
    assert read("a.vtt", "WEBVTT\nKind: captions\n\n" + "".join(cues)) == said


def test_a_films_subtitles_keep_what_is_said_twice():
    cues = [["No!"], ["No!"], ["No!"], ["Come on,", "hurry up."], ["hurry up.", "Why?"], ["Because."]]
    assert read("a.srt", srt(cues)) == [" ".join(cue) for cue in cues]
