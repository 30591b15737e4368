"""The steps that evaluate the asset checks: one for each asset that has any."""

from collections.abc import Iterator

import dagster as dg

from robomind_assets.contract.robot import Robot
from robomind_assets.pipeline.claims import CLAIMS
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.mistakes import explaining_mistakes
from robomind_assets.pipeline.robots import asset_key
from robomind_assets.pipeline.sharing import Sharing


def checks_of(robot: Robot) -> list[dg.AssetChecksDefinition]:
    return [_define(robot, asset) for asset in dict.fromkeys(claim.asset for claim in CLAIMS)]


def _define(robot: Robot, asset: str) -> dg.AssetChecksDefinition:
    key, claims = asset_key(robot, asset), [claim for claim in CLAIMS if claim.asset == asset]
    specs = [
        dg.AssetCheckSpec(c.name, asset=key, description=c.description, blocking=c.blocks)
        for c in claims
    ]

    @dg.multi_asset_check(name=f"{key.to_python_identifier()}_checks", specs=specs, can_subset=True)
    def evaluate(
        context: dg.AssetCheckExecutionContext,
        warehouse: dg.ResourceParam[PaimonIOManager],
        sharing: dg.ResourceParam[Sharing],
    ) -> Iterator[dg.AssetCheckResult]:
        with explaining_mistakes(context.log):
            writer = warehouse.writer_if_exists(robot.name, "episode")
            group, ledger = warehouse.group_of(robot.name), writer.ledger if writer else None
            for claim in claims:
                if claim.key(robot) in context.selected_asset_check_keys:
                    # A robot that is held back publishes nothing, so there is nothing to stop.
                    blocks = claim.blocks and robot.name not in sharing.held_back
                    yield dg.AssetCheckResult(
                        **claim._replace(blocks=blocks).evaluate(group, ledger)
                    )

    return evaluate
