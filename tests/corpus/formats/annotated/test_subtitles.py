"""Reading SRT and WebVTT, also rolling captions, which show each line in several cues."""

import pytest

from reading import read
from tallyvec.corpus.formats.context import Skips
from tallyvec.errors import InputError

SRT = (
    "1\n00:00:01,000 --> 00:00:02,000 X1:10 X2:20\n{\\an8}<i>The mill</i>er\n<font color=\"red\">grinds</font>\n\n"
    "2\n00:00:03,000 --> 00:00:04,000\n1984\n\n"
    "3\n00:00:05,000 --> 00:00:06,000\nNOTE a < b <3\\NAT&T --> él\n\n"
)  # fmt: skip
SRT_CUES = ["The miller grinds", "1984", "NOTE a < b <3 AT&T --> él"]
VTT = (
    "WEBVTT - a film\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nREGION\nid:low\n\nNOTE by\nsomeone\n\n"
    "intro\n00:01.000 --> 00:02.000 align:start\n<v.loud Ann Lee>salt &amp; <c.red>flour</c> &lt;i&gt;\n\nNOTE\nno\n\n"
    "00:03.000 --> 00:04.000\n \n42\n\n"
    "01:00:05.000 --> 01:00:06.000\n<ruby>水<rt>みず</rt></ruby>車 <01:00:05.500>turns\n\n"
)
VTT_CUES = ["salt & flour <i>", "42", "水車 turns"]
SAMPLES = {"srt": (SRT, SRT_CUES), "vtt": (VTT, VTT_CUES)}


@pytest.mark.parametrize("suffix", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_they_are_saved(suffix, encoding, line_end):
    content, expected = SAMPLES[suffix]
    saved = content.rstrip().replace("\n", line_end).encode(encoding)
    assert read(f"a.{suffix}", saved, block_bytes=7) == expected
    assert read("a.txt", saved) == expected


@pytest.mark.parametrize("suffix", SAMPLES)
def test_joined_and_empty_files(suffix):
    content, expected = SAMPLES[suffix]
    assert read(f"a.{suffix}", f"\ufeff{content}" * 2) == expected * 2
    assert read(f"a.{suffix}", f"\ufeff{content[:-1]}" * 2) == expected * 2
    assert read(f"a.{suffix}", "") == []


@pytest.mark.parametrize("line", ["WEBVTT is a format", "10:30 --> 11:00 tea"])
def test_other_text_is_not_taken_for_them(line):
    assert read("a.txt", f"{line}\n") == [line]


@pytest.mark.parametrize(("old", "new"), [("\n\n", "\n"), ("\n\n", "\n \n"), ("er\n", "er\n\n"), (",000", ".0")])
def test_untidy_srt(old, new):
    assert read("a.srt", SRT.replace(old, new)) == SRT_CUES


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (b"00:00:07,000 -> 00:00:08,000\nmill", "line 15: the cue's times"),
        (b"00:00:07,000 --> 00:0x\nmill", "line 15: the cue's times"),
        (b"00:00:07,000 --> 00:00:08,000\nthe\ncaf\xe9", "line 17: .*not valid UTF-8"),
        (b"00:00:07,000 --> 00:00:08,000\n" + b"mill\n" * 300, "line 15: .*max_record_size"),
        (b"00:00:07,000 --> 00:00:08,000\n" + b"mill " * 300, "line 16: .*max_record_size"),
    ],
    ids=range(5),
)
def test_a_bad_cue_is_named_or_skipped(bad, message):
    content = SRT.encode() + b"4\n" + bad + b"\n\n" + SRT.encode()
    with pytest.raises(InputError, match=message):
        read("a.srt", content, max_record_size=1000)
    skips = Skips()
    assert read("a.srt", content, skips=skips, max_record_size=1000) == SRT_CUES * 2
    assert skips.count == 1


def test_text_without_cues_is_no_subtitle_file():
    with pytest.raises(InputError, match="line 1: this text stands before any cue"):
        read("a.srt", "the miller\ngrinds\n")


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
