"""The variables that the UI and its automation read."""

import os

import dagster as dg

from robomind_assets.errors import SettingError

INPUT = "ROBOMIND_INPUT"
WAREHOUSE = "ROBOMIND_WAREHOUSE"
ROBOT = "ROBOMIND_ROBOT"


def settle_seconds() -> int:
    text = os.environ.get("ROBOMIND_SETTLE_SECONDS", "").strip() or "60"
    if not (text.isascii() and text.isdecimal()):
        raise SettingError(
            f"ROBOMIND_SETTLE_SECONDS is {text!r}. Give a whole number of seconds, such as 120."
        )
    return int(text)


def cron_schedule() -> str:
    text = os.environ.get("ROBOMIND_SCHEDULE", "").strip() or "0 0 * * *"
    try:
        dg.ScheduleDefinition(job_name="any", cron_schedule=text)
    except dg.DagsterInvalidDefinitionError as error:
        raise SettingError(
            f"ROBOMIND_SCHEDULE is {text!r}. Give five cron fields, such as '0 3 * * *'."
        ) from error
    return text
