from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from dawnline.core.common.env_references import resolve_env_references
from dawnline.core.scheduling.parameters import environment_values, parameter_values
from tests.core.config.projects import load, nodes


@pytest.mark.parametrize(
    ("when", "expression", "value"),
    [
        ("2025-11-01 02:30:45", "${yyyymmdd} ${yyyy-mm-dd-1} ${yyyymm-1}", "20251031 2025-10-30 202509"),
        ("2025-11-01 02:30:45", "${yyyymmdd-7*1} ${yyyymm}01 ${yyyy-1} ${mm}", "20251024 20251001 2024 10"),
        ("2025-11-01 02:30:45", "$[yyyymmddhh24miss] $[yyyy-mm-dd]", "20251101023045 2025-11-01"),
        ("2025-11-01 02:30:45", "$[yyyymmdd-1-1/24] $[yyyymmdd+7*2]", "20251031 20251115"),
        ("2025-11-01 14:30", "$[yy/mm/dd hh12:mi] $[hh] ${yyyy年mm月}", "25/11/01 02:30 02 2025年10月"),
        (
            "2025-11-01 00:00",
            "$bizdate $cyctime $gmtdate $bizmonth",
            "20251031 20251101000000 20251101 202510",
        ),
        ("2025-11-15 00:00", "$bizmonth", "202510"),
        ("2025-03-31 00:00", "$[add_months(yyyymmdd,-1)]", "20250228"),
        ("2025-07-27 00:05", "$[yyyymmddhh24-1/24] $[mi-15/24/60]", "2025072623 50"),
        ("2025-03-30 03:00", "$[hh24-1/24] $[hh24-1]", "01 03"),
        ("2025-03-31 00:30", "$bizdate $[yyyymmdd-1] $[yyyymmdd-24/24]", "20250330 20250330 20250329"),
        ("2025-10-26 02:00+01:00", "$[hh24-1/24] $[hh24+1/24]", "02 03"),
        ("2025-11-01 00:00", "${region}_$region $HOME $5 100% $$[0]", "eu_eu $HOME $5 100% $[0]"),
    ],
)
def test_an_expression_has_its_value(tmp_path, when, expression, value):
    moment = datetime.fromisoformat(when)
    scheduled = int(moment.replace(tzinfo=moment.tzinfo or ZoneInfo("Europe/Berlin")).timestamp())
    project = load(tmp_path, nodes(f"a: {{timezone: Europe/Berlin, params: {{x: '{expression}'}}}}"))
    assert parameter_values(project.nodes["a"], project.settings.variables, scheduled)["x"] == value


def test_a_parameter_may_use_or_override_those_before_it(tmp_path):
    node = load(tmp_path, nodes("a: {params: {z: $region, region: $z-west}, env: {R: $region}}")).nodes["a"]
    values = parameter_values(node, {"region": "eu"}, 0)
    assert list(values.items())[-2:] == [("z", "eu"), ("region", "eu-west")]
    assert environment_values(node, values, 0) == {"R": "eu-west"}


def test_a_reference_and_an_escape_stay_as_written_until_they_are_used(tmp_path):
    node = load(tmp_path, nodes("a: {params: {x: '${env:KEY} $${env:KEY} $${mm}', y: $x}}")).nodes["a"]
    value = parameter_values(node, {}, 0)["y"]
    assert value == "${env:KEY} $${env:KEY} $${mm}"
    assert resolve_env_references(value, {"KEY": "s3cret"}) == "s3cret ${env:KEY} ${mm}"
