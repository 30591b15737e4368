"""A user's mistake is the first thing on the run's page, in the UI's terms."""

import pytest

from robomind_assets.pipeline import jobs
from robomind_assets.pipeline.mistakes import in_ui_terms
from robomind_assets_tests.pipeline.driving import failing_checks, keys_of, logged, run
from robomind_assets_tests.support import V1, put_value


def failure(instance, *arguments, **options):
    result = run(instance, *arguments, raise_on_error=False, **options)
    error = result.get_step_failure_events()[0].step_failure_data.error
    assert (error.cls_name, error.cause, error.context) == ("Mistake", None, None)
    sentence = error.message.partition(": ")[2].strip()
    assert sentence in logged(instance, result)
    assert "--" not in sentence
    return sentence


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        ({"source": {"input": "/nowhere"}}, "The input /nowhere is not a folder"),
        ({"source": {"replace": ["nothing"]}}, "Cannot replace nothing"),
        ({"release": {"statistics_version": V1}}, f"The Tag '{V1}' is already published"),
        ({"executor": {"kind": "spark"}}, "There is no executor 'spark'"),
    ],
)
def test_a_wrong_field(instance, files, published, fields, sentence):
    assert failure(instance, config=jobs.run_config(**fields)).startswith(sentence)


def test_an_unknown_tag_or_partition(instance, files, published):
    config = {"ops": {"write_report": {"config": {"tag": "typo"}}}}
    assert "no complete version 'typo'" in failure(
        instance, None, config=config, job="diagnose_version"
    )
    assert failure(instance, "typo").startswith("There is no file typo")


def test_remedies_name_launchpad_fields(instance, files):
    run(instance)
    put_value(files[0], "master/joint_position_left", (0, 0), 9)
    sentence = failure(instance, config=jobs.run_config(release={"strict": True}))
    assert "the launchpad's `source.replace`" in sentence
    assert "the launchpad's `release.strict`" in sentence
    assert in_ui_terms("a/--strict/b --strictly") == "a/--strict/b --strictly"


def test_a_check_and_the_refusal_agree(instance, tree, files):
    first, second, *_ = keys_of(files, tree)
    run(instance, first, assets=["episode"])
    sentence = failure(instance, second)
    (name,) = failing_checks(instance)
    assert f"{name} does not hold" in sentence
    assert "the job ingest_and_publish for `new`" in sentence
