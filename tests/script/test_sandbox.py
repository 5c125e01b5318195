"""What a script may not do, and why its results repeat."""

import numpy as np
import pytest

from script.scripting import FIRST_LINE, printed, scripted


def test_nothing_reaches_beyond_the_script(gp):
    absent = ["io", "os", "debug", "package", "dofile", "loadfile", "collectgarbage", "coroutine", "string.dump"]
    body = "\n".join(f"assert({name} == nil and load('return {name}')() == nil)" for name in absent)
    run = gp.run(scripted(gp, body + "\nprint('>', load('\\27Lua'))\nprint('>', pcall(require, 'os'))"))
    assert "attempt to load a binary chunk" in printed(run)[0]
    assert printed(run)[1].startswith("false")


def test_print_goes_to_stderr_once(gp):
    run = gp.run(scripted(gp, "print('>', 1, 2.5, nil, '100%s', {}, print, string.format('%s', {}))"))
    assert printed(run) == ["1\t2.5\tnil\t100%s\ttable\tfunction\ttable"]
    assert "100%s" not in run.stdout


@pytest.mark.heavy
def test_an_endless_loop_ends_at_the_limit_despite_pcall(gp):
    run = gp.run(scripted(gp, "while true do pcall(function() for _ = 1, math.huge do end end) end"), status=2)
    assert f"mine.lua:{FIRST_LINE}:" in run.stderr
    assert "limit of 10^9 instructions" in run.stderr


@pytest.mark.parametrize("call", ["greedy()", "pcall(greedy)", "xpcall(greedy, print)", "pcall(pcall, greedy)"])
def test_the_memory_limit_cannot_be_caught(gp, call):
    run = gp.run(scripted(gp, f"local function greedy() return ('x' .. 'y'):rep(600e6) end {call}"), status=2)
    assert "limit of 1 GiB" in run.stderr
    assert f"mine.lua:{FIRST_LINE}:" in run.stderr


def test_pcall_catches_a_scripts_own_errors(gp):
    run = gp.run(
        scripted(gp, "print('>', pcall(error, 'mine', 0)); print('>', xpcall(error, string.upper, 'mine', 0))")
    )
    assert printed(run) == ["false\tmine", "false\tMINE"]


def test_tables_are_walked_in_the_order_of_their_keys(gp):
    body = """local seen = {}
    local t = { pear = 1, apple = 1, [10] = 1, [2] = 1, [0.5] = 1, [true] = 1, [false] = 1, fig = false }
    for key in pairs(t) do seen[#seen + 1] = tostring(key) end
    for key in next, t do seen[#seen + 1] = tostring(key); t[key] = nil end
    print('>', table.concat(seen, ' '), next(t))"""
    assert printed(gp.run(scripted(gp, body))) == [" ".join(["0.5 2 10 apple fig pear false true"] * 2) + "\tnil"]


def test_sort_is_stable(gp):
    body = """local t = {}
    for i = 1, 301 do t[i] = i end
    table.sort(t, function(a, b) return a % 7 < b % 7 end)
    print('>', table.concat(t, ' '))"""
    assert printed(gp.run(scripted(gp, body)))[0].split() == [
        str(i) for i in sorted(range(1, 302), key=lambda i: i % 7)
    ]


@pytest.mark.parametrize(
    "body, complaint",
    [
        ("for _ in pairs({ [v] = 1 }) do end", "no repeatable order"),
        ("setmetatable({}, { __gc = print })", "garbage collector"),
        ("setmetatable({}, { __mode = 'k' })", "garbage collector"),
        ("string.format('%p', 'text')", "address"),
        ("math.random(3, 2)", "range"),
    ],
)
def test_what_would_differ_between_runs_is_refused(gp, body, complaint):
    run = gp.run(scripted(gp, body), status=2)
    assert f"mine.lua:{FIRST_LINE}:" in run.stderr
    assert complaint in run.stderr


def test_random_numbers_follow_the_seed_and_are_new_at_each_call(gp):
    body = """problem:log('share', math.random()); problem:log('die', math.random(6))
    problem:log('normal', gp.sum(gp.normal(0, 1, { 4 }) - gp.normal(0, 1, { 4 })))"""
    recipe = scripted(gp, body, steps=500)
    first, again, other = (gp.run(recipe, "--seed", seed).history["fit"] for seed in (1, 1, 2))
    for name in ["share", "die", "normal"]:
        np.testing.assert_array_equal(first[name], again[name])
        assert abs(np.corrcoef(first[name], other[name])[0, 1]) < 0.2
    assert set(first["die"]) == {1, 2, 3, 4, 5, 6}
    assert first["share"].mean() == pytest.approx(0.5, abs=0.05)
    assert first["normal"].std() == pytest.approx(8**0.5, rel=0.15)
