"""Every split is right or refused."""

import pytest
from support.folders import numbered_folder
from support.tables import listed, table, values


def parts(feedline, job, sizes, before=(), **options):
    stages = [[*before, {"split": {"sizes": sizes, "part": part, **options}}] for part in range(len(sizes))]
    return [values(feedline, {**job, "stages": each})[0] for each in stages]


def test_a_split_after_a_filter_divides_the_rows_that_are_kept(feedline):
    job, late = {"source": listed(x=range(20))}, [{"filter": {"at_least": 12}}]
    assert parts(feedline, job, [0.5, 0.5], late, randomize=False) == [[12, 13, 14, 15], [16, 17, 18, 19]]
    first, second = parts(feedline, {**job, "shuffle": True}, [6, 2], late)
    assert (len(first), sorted(first + second)) == (6, list(range(12, 20)))
    nested = {"source": {"concat": [{**job, "stages": late}]}}
    assert parts(feedline, nested, [0.5, 0.5], randomize=False) == [[12, 13, 14, 15], [16, 17, 18, 19]]


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ([{"repeat": 2}], "more than once"),
        ([{"subset_sampler": [1, 2, 1, 3]}], "more than once"),
        ([{"repeat": 2}, {"batch": 2}], "may hold a row twice"),
        (["shuffle"], "changes with the epoch"),
        (["decode", {"filter": {"of": "length", "at_least": 2}}], "reads images"),
    ],
)
def test_a_split_that_would_leak_or_have_other_sizes_is_refused(feedline, tmp_path, before, cause):
    stages = [*before, {"split": {"sizes": [0.5, 0.5], "part": 0}}]
    assert cause in feedline.failure(
        {"source": numbered_folder(tmp_path / "data", 6), "stages": stages}, status=2
    )


def test_a_concat_is_split_unless_it_has_a_row_twice(feedline):
    source = listed(x=range(8))
    halves = [{"source": source, "stages": [stage]} for stage in ({"skip": 4}, {"take": 4})]
    assert parts(feedline, {"source": {"concat": halves}}, [6, 2], randomize=False) == [
        [4, 5, 6, 7, 0, 1],
        [2, 3],
    ]
    job = {
        "source": {"concat": [{"source": source}, halves[1]]},
        "stages": [{"split": {"sizes": [6, 6], "part": 0}}],
    }
    assert "more than once" in feedline.failure(job, status=2)


def test_by_keeps_groups_together_and_new_rows_move_no_old_one(feedline):
    def split(count, **options):
        job = {"source": listed(x=range(count), group=[x // 3 for x in range(count)]), "shuffle": True}
        return [set(part) for part in parts(feedline, job, [0.6, 0.3, 0.1], by="group", **options)]

    small, large = split(600), split(3000)
    assert sorted(x for part in large for x in part) == list(range(3000))
    for part, old, share in zip(large, small, [0.6, 0.3, 0.1], strict=True):
        assert {x // 3 * 3 + i for x in part for i in range(3)} == part
        assert {x for x in part if x < 600} == old
        assert abs(len(part) / 3000 - share) < 0.06  # Four standard deviations, for 1,000 groups.
    assert split(600, seed=1) != small


def test_by_goes_by_the_value_whatever_its_type_and_place(feedline):
    names = [f"patient {x % 17}" for x in range(60)]
    text = listed(x=range(60), group=names)
    text["file_list"]["columns"]["group"]["type"] = "string"
    records = table(feedline, [{"x": x, "group": name.encode()} for x, name in enumerate(names)])
    expected = parts(feedline, {"source": text}, [0.5, 0.5], by="group")
    only_x = [{"split": {"sizes": [0.5, 0.5], "part": 1, "by": "group"}}, {"project": "x"}]
    assert values(feedline, {"source": records, "stages": only_x})[0] == expected[1]
    job = {"source": listed(x=range(60))}
    expected = parts(feedline, job, [0.5, 0.5], by="x")
    assert parts(feedline, job, [0.5, 0.5], [{"type_cast": "float32"}], by="x") == expected
    assert parts(feedline, job, [0.5, 0.5], [{"repeat": 2}], by="x") == [part * 2 for part in expected]


def test_the_parts_of_a_split_by_value_never_change(feedline):
    assert parts(feedline, {"source": listed(x=range(12))}, [0.5, 0.5], by="x")[1] == [0, 1, 4, 5]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sizes": [6, 6]}, "fractions"),
        ({"by": "y"}, "no column 'y'"),
        ({"randomize": False}, "at random"),
        ({"sizes": [1e-9, 1]}, "no value"),
    ],
)
def test_a_mistaken_split_by_value_is_refused(feedline, options, cause):
    stage = {"split": {"sizes": [0.5, 0.5], "part": 0, "by": "x", **options}}
    assert cause in feedline.failure({"source": listed(x=range(12)), "stages": [stage]}, status=2)


def test_a_skip_of_reshuffled_rows_points_to_split(feedline):
    job = {"source": listed(x=range(12)), "stages": [{"skip": 8}]}
    assert "use split" in feedline.attempt({**job, "shuffle": True}).stderr
    assert feedline.attempt(job).stderr == ""
    assert feedline.attempt({**job, "stages": [{"skip": 8}, "shuffle"]}).stderr == ""
