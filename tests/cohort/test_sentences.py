import pytest

from oculomics.cohort.sentences import screened


@pytest.mark.parametrize(
    ("message", "told"),
    [
        ("3 people were set aside.", "Fewer than 5 people were set aside."),
        (
            "6 of 1,204 oct scans could not be used (5 blank, 1 unreadable).",
            "About 10 of about 1,200 oct scans could not be used (about 10 blank, fewer than 5 "
            "unreadable).",
        ),
        (
            "2 cases have fewer dates in field 41280 than they have codes.",
            "Fewer than 5 cases have fewer dates in field 41280 than they have codes.",
        ),
        (
            "too few cases: 4 in all, where each of 10 folds and the test set needs at least 2.",
            "too few cases: fewer than 5 in all, where each of 10 folds and the test set needs at "
            "least 2.",
        ),
        (
            "2 devices (97 from fda, 3D OCT-1000, 512 x 650 px, 8-bit; 1 from png, 8 x 8 px, "
            "8-bit)",
            "2 devices (about 100 from fda, 3D OCT-1000, 512 x 650 px, 8-bit; fewer than 5 from "
            "png, 8 x 8 px, 8-bit)",
        ),
        (
            "Since the previous release, H35: prevalence went from 0.00333333 to 1e-05, past "
            "`drift.prevalence`.",
            "Since the previous release, H35: prevalence fell, past `drift.prevalence`.",
        ),
        (
            "participants: count went from 1,200 to 1,203, past `drift.growth`.",
            "participants: count rose, past `drift.growth`.",
        ),
        (
            "A new warning: n=3, or 1.25% (3/240), in the cohort 2 times.",
            "A new warning: n=[withheld], or [withheld] ([withheld]/[withheld]), in the cohort "
            "fewer than 5 times.",
        ),
    ],
)
def test_counts_in_a_warning_are_rounded_or_withheld(message, told):
    assert screened(message) == told


@pytest.mark.parametrize(
    "message",
    [
        "The version 2026-03-5f1c09be77d2 is from its training on the release 2026-03.",
        "The codes that define type 2 diabetes have not been reviewed by a clinician.",
        "The release lacks field 41271, so the route 'ICD-9' is incomplete or absent.",
        "Of the 600 variants of the frozen PRS: 597 matched, 3 not found.",
        "An 8\N{MULTIPLICATION SIGN}8 thumbnail does as well (test AUC 0.812 against 0.830).",
        "Fewer than 100 test people with images are cases, so their intervals are wide.",
    ],
)
def test_numbers_that_count_no_people_are_kept(message):
    assert screened(message) == message
