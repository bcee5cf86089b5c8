import subprocess
import sys
from pathlib import Path


def test_the_balancer_refuses_damaged_forecasts_and_falls_back():
    example = Path(__file__).parents[2] / "examples/links/scheduler.py"
    lines = subprocess.check_output([sys.executable, example], text=True).splitlines()
    assert ["fallback" in line for line in lines] == [False, False, True, True, True, True, False]
    assert all(("east 40%" if "fallback" in line else "east 50%") in line for line in lines)
    assert "resent" in lines[1]
