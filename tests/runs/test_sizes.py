import pytest

import pdesmith
from pdesmith.runs.sizes import gigabytes, with_unit

HEAT = pdesmith.Problem(
    "u_t = u_xx", domain={"x": [0, 1], "t": [0, 1]}, boundary={"all": "u = 0"}, initial={"u": "sin(pi*x)"}
)


@pytest.mark.parametrize(
    ("amount", "size"),
    [(4, 4), ("1e-1", 0.1), ("4GB", 4), ("500 mb", 0.5), ("2GiB", 2**31 / 1e9), ("1TB", 1e3)],
)
def test_amounts(amount, size):
    assert gigabytes(amount) == pytest.approx(size)


@pytest.mark.parametrize("amount", [0, -1, float("nan"), "inf", "4G", "GB", "", "-1MB", "4,5GB", None])
def test_wrong_amounts(amount):
    with pytest.raises(pdesmith.InputError, match="a positive number of GB, or a size such as 4GB"):
        gigabytes(amount)


@pytest.mark.parametrize("amount", [0.5, "500MB"])
def test_a_bare_number_is_gb_in_solve(amount):
    pdesmith.solve(HEAT, points=10**6, frames=62, max_seconds=1e-9, max_memory=amount)
    with pytest.raises(pdesmith.InputError, match=r"would take 0\.504 GB"):
        pdesmith.solve(HEAT, points=10**6, frames=63, max_memory=amount)


@pytest.mark.parametrize(("amount", "shown"), [("250MB", "0.25 GB"), ("0.25", "0.268 GB")])
def test_a_bare_number_is_still_gib_in_verify_which_reports_gb(amount, shown, cli, tmp_path):
    (tmp_path / "heat.toml").write_text(HEAT.to_toml())
    hoarder = "import time\ndef solve(case):\n    kept = b'x' * 400_000_000\n    time.sleep(100)"
    (tmp_path / "hoarder.py").write_text(hoarder)
    done = cli("verify", "hoarder.py", "heat.toml", "--max-memory", amount, "--no-report", "--json")
    assert f"used more than {shown} of memory" in done.answer["findings"][0]["message"]


@pytest.mark.parametrize("amount", ["1 kB", "50 MB", "4 GB"])
def test_an_amount_is_shown_in_a_unit_that_fits(amount):
    assert with_unit(gigabytes(amount)) == amount
