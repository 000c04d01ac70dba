"""The rates that benchmarks/calibration.py prints, on fewer cases. With the seeds fixed, they cannot flicker."""

import calibration
import pytest

# Time as the term of 20 rows falls short of the power asked here; docs/findings.md has its figures.
QUICK = [
    case
    for case, (_, rows, _) in calibration.INTERVALS.items()
    if rows <= 100 and "term, independent" not in case
]


@pytest.mark.parametrize("case", QUICK)
def test_intervals_cover_and_clear_verdicts_are_true(case):
    covered, false, found = calibration.interval_rates(case)
    assert covered >= (0.87 if case == "AR 0.9, 100 rows" else 0.9)
    assert false <= (0.25 if calibration.INTERVALS[case][2] else 0.12)
    assert found >= 0.7


def test_rows_that_share_a_day_are_left_out_together():
    sample = calibration.shared_by_day("time")(calibration.Draws(400, 600))
    assert (calibration.slopes(sample.fit(diagnostics=False))["p_value"] < 0.05).mean() <= 0.1


@pytest.mark.parametrize(("rows", "timed", "most"), [(100, False, 1.05), (100, True, 1.2), (20, True, 1.4)])
def test_intervals_are_not_padded(rows, timed, most):
    assert calibration.width(rows, timed) <= most


@pytest.mark.parametrize("errors", calibration.ERRORS)
@pytest.mark.parametrize(
    ("rows", "terms", "r2", "timed"),
    [(8, 1, 0.5, False), (8, 1, 0.9, True), (12, 3, 0.5, True), (30, 1, 0.1, True), (100, 3, 0.9, False)],
)
def test_sound_groups_are_left_alone(rows, terms, errors, r2, timed):
    most = 0.05 if rows >= 30 and errors == "normal" else 0.08
    assert calibration.sound(rows, terms, errors, r2, timed) <= most


@pytest.mark.parametrize("fault", calibration.PLANTED)
def test_planted_faults_are_found(fault):
    assert calibration.caught(fault, groups=300) >= 0.9


@pytest.mark.parametrize("rows", [12, 100])
@pytest.mark.parametrize("scenario", calibration.TRENDS[:3])
def test_a_term_that_only_shares_a_trend_is_seldom_clear(scenario, rows):
    assert calibration.share_clear(scenario, rows) <= 0.1


def test_a_true_effect_of_a_trending_term_is_clear():
    assert calibration.share_clear(calibration.true_effect_of_a_trend, 100) >= 0.95
