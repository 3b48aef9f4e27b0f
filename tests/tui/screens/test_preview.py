import pytest
from textual import events

from tests.tui.desk import desk_at


@pytest.mark.slow
async def test_a_failure_is_fixed_with_l_r_y(shop):
    async with desk_at(shop) as desk:
        await desk.press("l", "r", "y")
        assert shop.states("fetch_payments") == ["running"]
        assert "attempt 2 of 2" in desk.text
        assert "✓ Will run again: fetch_payments@2026-03-10T01:30" in desk.text


@pytest.mark.slow
async def test_it_applies_to_what_was_selected_however_the_rows_move(night, pinned):
    project = night("\n".join(f"{name}: {{shell: x, schedule: daily 01:00}}" for name in "abc"))
    project.go_to("01:00")
    async with desk_at(project) as desk:
        await desk.press("j", "x")
        project.finish("c", code=1)
        await desk.settle()
        await desk.press("y")
        assert project.states("a", "b", "c") == ["running", "killed", "failed"]
        assert desk.selected == "b"


@pytest.mark.slow
async def test_keys_typed_ahead_wait_for_the_filter(shop):
    async with desk_at(shop) as desk:
        await desk.press(*"/report", "enter", "m", "y")
        assert shop.states("fetch_payments", "report") == ["failed", "succeeded"]


@pytest.mark.slow
async def test_only_y_confirms(shop):
    async with desk_at(shop) as desk:
        await desk.press("r", "enter")
        desk.console.post_message(events.Paste("y"))
        await desk.press("escape", "y", "r", "n")
        assert shop.states("fetch_payments") == ["failed"]
        assert len(desk.console.pages) == 1


@pytest.mark.slow
async def test_the_second_of_two_people_is_told_who_was_first(shop):
    async with desk_at(shop) as desk:
        await desk.press("r")
        shop.operate("rerun", "fetch_payments")
        await desk.press("y")
        assert "has changed since the preview" in desk.text
        assert "rerun by ops" in desk.text
        assert shop["fetch_payments"].attempts == 2


@pytest.mark.slow
async def test_space_leaves_one_out_of_a_rerun_with_downstream(shop):
    async with desk_at(shop) as desk:
        await desk.press(*"/export", "enter", "R")
        steps = [step.instance.node for step in desk.console.pages[-1].body.rows]
        await desk.press(*"j" * steps.index("clean_orders"), " ", "y")
        assert shop.states("export_orders", "clean_orders", "fetch_payments") == [
            "running",
            "succeeded",
            "waiting",
        ]


@pytest.mark.slow
async def test_of_several_those_that_refuse_are_passed_over(shop):
    async with desk_at(shop) as desk:
        await desk.press(" ", " ", " ", "x")
        assert "has already ended" in desk.text
        await desk.press("y")
        assert shop.states("fetch_payments", "订单汇总", "ledger") == ["failed", "killed", "killed"]
        assert "selected" not in desk.text


@pytest.mark.slow
async def test_a_selection_that_a_filter_hides_is_dropped(shop):
    async with desk_at(shop) as desk:
        await desk.press(" ", *"/report", "enter", "m", "y")
        assert shop.states("fetch_payments", "report") == ["failed", "succeeded"]


@pytest.mark.slow
async def test_f_freezes_and_then_unfreezes(shop):
    async with desk_at(shop) as desk:
        await desk.press("j", "j", "f", "y")
        assert shop["ledger"].frozen
        await desk.press("f", "y")
        assert not shop["ledger"].frozen


@pytest.mark.slow
async def test_a_read_only_console_says_why_it_will_not(shop):
    async with desk_at(shop, read_only=True) as desk:
        assert "r rerun" not in desk.text
        await desk.press("r")
        assert "This console is read-only." in desk.text
        for key in "bpUD":
            await desk.press(key)
            assert "This console is read-only." in desk.text
        await desk.press("y", "E")
        assert "runs no engine" in desk.text
        assert shop.states("fetch_payments") == ["failed"]


@pytest.mark.slow
async def test_a_message_goes_to_the_audit_trail_and_its_letters_confirm_nothing(shop):
    async with desk_at(shop) as desk:
        await desk.press("r", "#", *"[b]any query", "enter", "#", *" not this", "escape")
        assert "Message: [b]any query" in desk.text
        assert shop.states("fetch_payments") == ["failed"]
        await desk.press("y")
        assert desk.audited == ("rerun", "fetch_payments@2026-03-10T01:30", "[b]any query")


@pytest.mark.slow
async def test_only_with_through_does_a_rerun_reach_later_cycles(night, pinned):
    project = night("tally: {shell: x, schedule: hourly, previous: [self]}")
    project.go_to("02:00")
    project.finish_all()
    async with desk_at(project) as desk:
        await desk.press(*"/tally@2026-03-10T01", "enter", "R")
        assert "It will run again." in desk.text
        assert "L later cycles" in desk.text
        await desk.press("L", *"soon", "enter")
        assert "'soon' is not a date" in desk.text
        await desk.press("ctrl+u", *"today", "enter", "y")
        assert project.states("tally@2026-03-10T01:00", "tally@2026-03-10T02:00") == ["running", "waiting"]
        assert desk.audited[1] == "tally@2026-03-10T01:00 with downstream through 2026-03-10"


@pytest.mark.slow
async def test_p_pauses_a_node_and_then_resumes_it(shop):
    async with desk_at(shop) as desk:
        await desk.press(*":ledger", "enter", "p", "y")
        assert desk.audited == ("pause", "ledger", None)
        assert shop["ledger"].frozen
        assert any("ledger" in line and "waiting paused" in line for line in desk.lines)
        assert "p resume" in desk.text
        await desk.press("p", "y")
        assert desk.audited == ("resume", "ledger", None)
        assert not shop["ledger"].frozen
        await desk.press(" ", " ", "p")
        assert "one at a time" in desk.text


@pytest.mark.slow
@pytest.mark.parametrize("way", ["j j u", "j j w", "d"])
async def test_unlinking_a_failed_parent_releases_its_child(shop, way):
    async with desk_at(shop) as desk:
        await desk.press(*way.split(), "U", "y")
        assert shop.states("fetch_payments", "ledger") == ["failed", "running"]
        assert desk.audited == (
            "unlink",
            "ledger@2026-03-10T02:00 from fetch_payments@2026-03-10T01:30",
            None,
        )


@pytest.mark.slow
async def test_a_missing_parent_can_be_unlinked(night, pinned):
    project = night("""
        source: {shell: x, schedule: daily 01:00, valid_until: 2026-03-01}
        report: {shell: x, schedule: daily 01:00, after: [source]}
        """)
    project.go_to("01:00")
    async with desk_at(project) as desk:
        await desk.press("u")
        assert "missing" in desk.text
        await desk.press("U", "y")
        assert project.states("report") == ["running"]
        assert "unlinked" in desk.text


@pytest.mark.slow
async def test_a_selected_node_with_no_instance_does_not_pass_an_operation_to_the_cursor(night, pinned):
    project = night("a: {shell: x, schedule: manual}\nb: {shell: x, schedule: daily 01:00}")
    async with desk_at(project) as desk:
        await desk.press("3", "j", " ", "m", "y")
        assert project.states("b") == ["waiting"]
        await desk.press("b")
        assert "Backfill a " in desk.text


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "value"), [((), "reports"), (("o",), "reprots")])
async def test_a_rerun_offers_the_live_parameter_values_first(night, pinned, keys, value):
    project = night("a: {shell: x, params: {bucket: reprots}}")
    project.go_to("01:00")
    project.finish("a", code=1)
    project.deploy("a: {shell: x, params: {bucket: reports}}")
    async with desk_at(project) as desk:
        await desk.press("r")
        assert "bucket was 'reprots', and is 'reports'" in desk.text
        assert "The live values will be used." in desk.text
        await desk.press(*keys, "y")
    [(_, job)] = project.executor.running.values()
    assert job.values["bucket"] == value
