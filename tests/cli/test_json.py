"""--json: one event a line, and nothing else."""

import json
import os

RECIPE = {
    "params": {"start": 1.0},
    "variables": {"x": {"init": "start"}},
    "stages": [{"name": 'a "b"\\', "minimize": "x^2", "optimizer": "sgd", "options": {"lr": 0.25}, "steps": 3}],
    "outputs": {"x": "x", "small": "x < 1", "count": 3, "undefined": "nan", "wave": "complex(x, 1)"},
}


def events(finished):
    assert finished.stderr == ""
    found = [json.loads(line, parse_constant=int) for line in finished.stdout.splitlines()]
    assert found[-1] == {"event": "end", "status": finished.status}
    return found


def results(found):
    return {event["name"]: event["value"] for event in found if event["event"] == "result"}


def test_a_run_gives_progress_and_typed_results(gp):
    found = events(gp.run(RECIPE, "--json", directory="out"))
    last = [event for event in found if event["event"] == "progress"][-1]
    assert (last["stage"], last["step"], last["loss"], last["finished"]) == ('a "b"\\', 3, 0.0625, True)
    assert results(found) == {"x": 0.125, "small": True, "count": 3, "undefined": "nan", "wave": "0.125+1j"}
    again = events(gp.run(RECIPE, "--json", "--resume", "--quiet", directory="out"))
    assert results(again) == results(found) and len(again) == 6


def test_a_sweep_names_its_points(gp):
    found = results(events(gp.on_recipe("sweep", RECIPE, "--over", "start=8,16", "--json")))
    assert [value for name, value in found.items() if name.endswith("/x")] == [1, 2]


def test_a_mistake_is_an_event_whatever_bytes_it_quotes(gp):
    error, _ = events(gp.command("run", os.fsdecode(b"\xff\xed\xa0\x80\x01\xc3\xa9.yaml"), "--json", status=2))
    assert error["event"] == "error" and "\ufffd" * 4 + "\x01é.yaml" in error["text"]


def test_other_commands_give_their_text(gp):
    text, _ = events(gp.check(RECIPE, "--json"))
    assert text == {"event": "text", "text": gp.check(RECIPE).stdout}
